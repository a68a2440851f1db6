// Go's string functions count in code points, where JavaScript's count in UTF-16 units.
import { asInteger, asMembers, asString, BuiltinFailure, type Value } from "./values.js";

export const MAX_RESULT_LENGTH = 16 << 20;

/** Go maps one character to one, with no regard to its neighbours: `ß` stays, and a final `Σ` is `σ`. */
function mapCase(value: Value, map: (text: string) => string, irregular: (character: string) => string): string {
  return asString(value).replace(/\p{ASCII}+|./gsu, (run) => {
    const mapped = map(run);
    return mapped.length === run.length ? mapped : irregular(run);
  });
}

export const lower = (value: Value): string =>
  mapCase(
    value,
    (text) => text.toLowerCase(),
    (character) => (character === "İ" ? "i" : character),
  );

/** Greek small letters with an iota beneath have a capital of one character, eight or nine places on. */
function irregularCapital(character: string): string {
  const shifted = (places: number): string => String.fromCharCode(character.charCodeAt(0) + places);
  if (/[ᾀ-ᾇᾐ-ᾗᾠ-ᾧ]/.test(character)) return shifted(8);
  return /[ᾳῃῳ]/.test(character) ? shifted(9) : character;
}

export const upper = (value: Value): string => mapCase(value, (text) => text.toUpperCase(), irregularCapital);

export function split(value: Value, separator: Value): string[] {
  return separator === "" ? Array.from(asString(value)) : asString(value).split(asString(separator));
}

export function concat(separator: Value, parts: Value): string {
  const texts = asMembers(parts).map(asString);
  if (texts.length * asString(separator).length > MAX_RESULT_LENGTH) throw new BuiltinFailure("its result is too long");
  return texts.join(asString(separator));
}

export function replace(value: Value, old: Value, replacement: Value): string {
  // OPA would put the replacement between the bytes of a character.
  if (old === "" && replacement !== "" && /\P{ASCII}/u.test(asString(value)))
    throw new BuiltinFailure("it cannot replace an empty string in text that is not ASCII");
  return concat(replacement, old === "" ? ["", ...split(value, ""), ""] : split(value, old));
}

export const countOf = (value: Value, part: Value): number => split(value, part).length + (part === "" ? 1 : -1);

export function indexOf(value: Value, part: Value): number {
  if (part === "") throw new BuiltinFailure("it cannot search for an empty string");
  const text = asString(value);
  const at = text.indexOf(asString(part));
  return at < 0 ? at : Array.from(text.slice(0, at)).length;
}

export function substring(value: Value, offset: Value, length: Value): string {
  const start = asInteger(offset);
  if (start < 0) throw new BuiltinFailure("its offset is negative");
  const end = asInteger(length) < 0 ? undefined : start + asInteger(length);
  return Array.from(asString(value)).slice(start, end).join("");
}

function trimmed(value: Value, isCut: (character: string) => boolean, sides: "left" | "right" | "both"): string {
  const characters = Array.from(asString(value));
  const first = characters.findIndex((character) => !isCut(character));
  if (first < 0) return "";
  const last = characters.findLastIndex((character) => !isCut(character));
  return characters.slice(sides === "right" ? 0 : first, sides === "left" ? undefined : last + 1).join("");
}

export const trimAt =
  (sides: "left" | "right" | "both") =>
  (value: Value, cutset: Value): string => {
    const cut = new Set(asString(cutset));
    return trimmed(value, (character) => cut.has(character), sides);
  };

export const trimSpace = (value: Value): string =>
  trimmed(value, (character) => /\p{White_Space}/u.test(character), "both");

const oneOrMany = (value: Value): string[] => (typeof value === "string" ? [value] : asMembers(value).map(asString));

/** One look-up for each length of affix, so that many texts against many affixes is not their product. */
export const anyMatchAt =
  (end: "start" | "end") =>
  (texts: Value, affixes: Value): boolean => {
    const wanted = new Set(oneOrMany(affixes));
    const lengths = [...new Set(Array.from(wanted, ({ length }) => length))];
    const affixOf = (text: string, length: number): string =>
      end === "start" ? text.slice(0, length) : text.slice(text.length - length);
    return oneOrMany(texts).some((text) =>
      lengths.some((length) => length <= text.length && wanted.has(affixOf(text, length))),
    );
  };
