import { isCollection, isScalar, LineCounter, parseDocument, visit, type Document } from "yaml";
import { InputError, withSubject } from "./errors.js";
import { findJsonFault, JSON_FAULTS } from "./json.js";
import { INEXACT_INTEGER, isInexactInteger } from "./strict-json.js";

interface ParsedYaml {
  document: Document;
  value: unknown;
  at: (offset: number) => string;
}

export function readYaml(name: string, text: string): ParsedYaml {
  const lineCounter = new LineCounter();
  // YAML ends a line at a lone CR and the library does not, so a comment would hide the settings after it. Its own check
  // for a repeated key compares each with all before it, which takes seconds for a large map.
  const document = parseDocument(text.replace(/\r(?!\n)/g, "\n"), {
    lineCounter,
    prettyErrors: false,
    merge: true,
    uniqueKeys: false,
  });
  const at = (offset: number): string => `${name}:${lineCounter.linePos(offset).line}`;
  if (document.errors.length > 0)
    throw new InputError(document.errors.map(({ pos, message }) => `${at(pos[0])}: ${message}`).join("\n"));

  visit(document, {
    Map(_, { items }) {
      const names = new Set<string>();
      for (const { key } of items) {
        if (isCollection(key)) throw new InputError(`${at(key.range?.[0] ?? 0)}: a key cannot be a list or a map`);
        if (!isScalar(key) || key.source === "<<") continue;
        if (names.has(String(key.value))) throw new InputError(`${at(key.range?.[0] ?? 0)}: Map keys must be unique`);
        names.add(String(key.value));
      }
    },
    Scalar(_, { value: scalar, source = "", range }) {
      if (isInexactInteger(scalar, source))
        throw new InputError(`${at(range?.[0] ?? 0)}: ${source} ${INEXACT_INTEGER}`);
    },
  });
  const value: unknown = withSubject(name, () => document.toJS({ maxAliasCount: 10_000 }) as unknown);
  if (value === null) throw new InputError(`${name} is empty`);
  const fault = findJsonFault(value, false);
  if (fault) throw new InputError(`${name} ${JSON_FAULTS[fault]}`);
  return { document, value, at };
}

/** YAML 1.1, which OPA reads, takes these for booleans and numbers, and 1.2 for text or other numbers. */
const READ_DIFFERENTLY = /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[-+]?(?:0\d+|0b[01_]+|\d[\d.]*_[\d_.]*))$/;

/** Reads YAML of any shape, which must mean the same to OPA. */
export function parseYamlData(name: string, text: string): unknown {
  const { document, value, at } = readYaml(name, text);
  visit(document, {
    Scalar(_, { type, source = "", range }) {
      if (type === "PLAIN" && READ_DIFFERENTLY.test(source))
        throw new InputError(
          `${at(range?.[0] ?? 0)}: versions of YAML read ${source} differently; quote it, or write true, false or a plain number`,
        );
    },
  });
  return value;
}
