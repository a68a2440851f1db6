// Inputs that are nearly right, for fuzzing.
import fc from "fast-check";

export const anything = fc.oneof(
  fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }),
  fc.constantFrom(undefined, "", [], {}, -1, "__proto__", "a\0b"),
);

function pathsIn(value, path = []) {
  return typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([name, member]) => [[...path, name], ...pathsIn(member, [...path, name])])
    : [];
}

function replaced(value, [name, ...rest], replacement) {
  const member = rest.length > 0 ? replaced(value[name], rest, replacement) : replacement;
  return Array.isArray(value) ? value.with(Number(name), member) : { ...value, [name]: member };
}

/** `value` with anything in the place of one of its members. */
export const mutationsOf = (value) =>
  fc.tuple(fc.constantFrom(...pathsIn(value)), anything).map(([path, member]) => replaced(value, path, member));

const PUNCTUATION = [..."{}[]:,\"'\\&*!|>#%?-~/=; \t\r\n\0\ufeff"];

/** `text` with a few characters cut, repeated or put in. */
export const damageTo = (text) =>
  fc
    .tuple(
      fc.nat(text.length),
      fc.integer({ min: -30, max: 30 }),
      fc.string({ unit: fc.constantFrom(...PUNCTUATION), maxLength: 2 }),
    )
    .map(([at, cut, added]) => text.slice(0, at) + added + text.slice(Math.max(0, at + cut)));
