import { createRequire } from "node:module";
import Big from "big.js";
import type * as Jsonc from "jsonc-parser";
import { InputError, withSubject } from "./errors.js";
import { findJsonFault, JSON_FAULTS } from "./json.js";
import { formatPath, type Path } from "./schema-errors.js";

const QUOTE = 0x22;
const SPACE = 0x20;

export const INEXACT_INTEGER = "is an integer beyond ±(2^53-1), which would be rounded; write it as a string";

/** Parses JSON that every reader takes the same way, so that what is judged is what a tool gets. */
export function parseStrictJson(subject: string, text: string): unknown {
  const value = withSubject(`${subject} is not JSON`, () => JSON.parse(text) as unknown);
  const firstFault = findJsonFault(value, true);
  const hasLargeNumber = firstFault === "unsafe_integer";
  const fault = hasLargeNumber ? findJsonFault(value, false) : firstFault;
  if (fault) throw new InputError(`${subject} ${JSON_FAULTS[fault]}`);
  // The second parse is twenty times slower than the first, so it is made only where it may find something.
  if (hasLargeNumber || countPossibleNames(text) !== countMembers(value)) refuseAmbiguity(subject, text);
  return value;
}

/** A large number stands only with an exponent, as in 6e24, and only if reading it drops no digit. */
export function isInexactInteger(value: unknown, spelling: string): boolean {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return false;
  return !/^-?[\d.]+e[+-]?\d+$/i.test(spelling) || !new Big(spelling).eq(value);
}

/** Never too few: a name is followed by a colon, and only white space can come between. */
function countPossibleNames(text: string): number {
  let count = 0;
  for (let colon = text.indexOf(":"); colon >= 0; colon = text.indexOf(":", colon + 1)) {
    const before = text.charCodeAt(colon - 1);
    if (before === QUOTE || before <= SPACE) count++;
  }
  return count;
}

function countMembers(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += countMembers(item);
  else for (const name in value) count += 1 + countMembers((value as Record<string, unknown>)[name]);
  return count;
}

function refuseAmbiguity(subject: string, text: string): void {
  const refusal = (path: Path, problem: string): InputError =>
    new InputError(`${subject} can be read in two ways: ${formatPath(path) || "it"} ${problem}`);
  // Few texts come this far, and loading it is a twentieth of a command's time.
  const { visit } = createRequire(import.meta.url)("jsonc-parser") as typeof Jsonc;
  const namesByDepth: Set<string>[] = [];
  visit(text, {
    onObjectBegin: () => void namesByDepth.push(new Set()),
    onObjectEnd: () => void namesByDepth.pop(),
    onObjectProperty(name, _offset, _length, _line, _column, path) {
      const names = namesByDepth.at(-1) as Set<string>;
      if (names.has(name)) throw refusal([...path(), name], "is given twice; give it once");
      names.add(name);
    },
    onLiteralValue(value, offset, length, _line, _column, path) {
      if (isInexactInteger(value, text.slice(offset, offset + length))) throw refusal(path(), INEXACT_INTEGER);
    },
  });
}
