import { Composer, isCollection, isScalar, Lexer, LineCounter, Parser, visit, type CST, type Document } from "yaml";
import { InputError, withSubject } from "./errors.js";
import { findJsonFault, JSON_FAULTS, MAX_NESTING } from "./json.js";
import { INEXACT_INTEGER, isInexactInteger } from "./strict-json.js";

interface ParsedYaml {
  document: Document;
  value: unknown;
  at: (offset: number) => string;
}

/** Beside the collections that are open, the parser's stack holds the document and a scalar. */
const MAX_PARSER_STACK = MAX_NESTING + 2;

/** The library recurses without a limit, and Node can abort when its stack runs out. */
function* shallowTokens(text: string, lineCounter: LineCounter, at: ParsedYaml["at"]): Generator<CST.Token> {
  const parser = new Parser(lineCounter.addNewLine);
  lineCounter.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_PARSER_STACK)
      throw new InputError(`${at(parser.offset)}: it ${JSON_FAULTS.too_deep}`);
  }
  yield* parser.end();
}

export function readYaml(name: string, given: string): ParsedYaml {
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${name}:${lineCounter.linePos(offset).line}`;
  // YAML ends a line at a lone CR and the library does not, so a comment would hide the settings after it.
  const text = given.replace(/\r(?!\n)/g, "\n");
  // Its own check for a repeated key compares each with all before it, which takes seconds for a large map.
  const composer = new Composer({ merge: true, uniqueKeys: false });
  const [document, second] = composer.compose(shallowTokens(text, lineCounter, at));
  if (!document) throw new InputError(`${name} is empty`);
  if (second) throw new InputError(`${at(second.range[0])}: a second document starts here; a file can have only one`);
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
    Alias(_, { source, range }, ancestors) {
      if (ancestors.some((ancestor) => isCollection(ancestor) && ancestor.anchor === source))
        throw new InputError(`${at(range?.[0] ?? 0)}: *${source} is inside its own anchor, so it has no end`);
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
