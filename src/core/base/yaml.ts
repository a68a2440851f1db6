import {
  Composer,
  isAlias,
  isCollection,
  isScalar,
  Lexer,
  LineCounter,
  Parser,
  visit,
  type CST,
  type Document,
  type Node,
  type Scalar,
} from "yaml";
import { InputError, listFaults, withSubject } from "./errors.js";
import { findJsonFault, JSON_FAULTS, MAX_NESTING } from "./json.js";
import { INEXACT_INTEGER, isInexactInteger } from "./strict-json.js";
import { expandAliases, type Refusal } from "./yaml-aliases.js";

export interface ParsedYaml {
  /** With its aliases expanded. */
  document: Document;
  value: unknown;
  at: (offset: number) => string;
}

/** Beside the collections that are open, the parser's stack holds the document and a scalar. */
const MAX_PARSER_STACK = MAX_NESTING + 2;
/** Of a file's faults, this many are listed. */
export const MAX_LISTED_FAULTS = 100;
/** The library reads others as text, or as what JSON loses: a `!!set` of blocked names would be empty. */
const JSON_TAGS = /^(?:!|tag:yaml\.org,2002:(?:map|seq|str|int|float|bool|null))$/;

/** The library gives a plain `<<` a symbol for its value. */
export const isMergeKey = (key: unknown): key is Scalar<symbol> => isScalar(key) && typeof key.value === "symbol";

/** What a key is called in JSON. */
export const nameOfKey = (key: Scalar): string => String((key as Scalar<string | number | boolean | null>).value ?? "");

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

function refuseUnsoundNodes(document: Document, refusal: Refusal): void {
  const refuseOddTag = (node: Node): void => {
    if (node.tag === undefined || JSON_TAGS.test(node.tag)) return;
    const tag = node.tag.replace("tag:yaml.org,2002:", "!!");
    throw refusal(node, `the tag ${tag} has no meaning in JSON; write a plain map, list or value`);
  };
  visit(document, {
    Seq: (_, list) => refuseOddTag(list),
    Map(_, map) {
      refuseOddTag(map);
      const names = new Set<string>();
      for (const { key } of map.items) {
        if (isCollection(key)) throw refusal(key, "a key cannot be a list or a map");
        if (isAlias(key)) throw refusal(key, "a key cannot be an alias; write it out");
        if (!isScalar(key) || isMergeKey(key)) continue;
        const name = nameOfKey(key);
        // The library would merge it, whatever its tag says.
        if (name === "<<" && key.type === "PLAIN") throw refusal(key, "a << cannot have a tag; quote it if it is text");
        if (names.has(name)) throw refusal(key, "Map keys must be unique");
        names.add(name);
      }
    },
    Scalar(_, scalar) {
      const { value, source = "" } = scalar;
      refuseOddTag(scalar);
      // Under a `%YAML 1.1` directive.
      if (value instanceof Date) throw refusal(scalar, `${source} would be read as a date; quote it`);
      if (isInexactInteger(value, source)) throw refusal(scalar, `${source} ${INEXACT_INTEGER}`);
    },
  });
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
  const errors = document.errors.slice(0, MAX_LISTED_FAULTS).map(({ pos, message }) => `${at(pos[0])}: ${message}`);
  if (errors.length > 0) throw new InputError(listFaults(errors, document.errors.length));

  const refusal: Refusal = ({ range }, problem) => new InputError(`${at(range?.[0] ?? 0)}: ${problem}`);
  refuseUnsoundNodes(document, refusal);
  expandAliases(document, refusal);
  const value: unknown = withSubject(name, () => document.toJS() as unknown);
  if (value === null) throw new InputError(`${name} is empty`);
  const fault = findJsonFault(value, false);
  if (fault) throw new InputError(`${name} ${JSON_FAULTS[fault]}`);
  return { document, value, at };
}
