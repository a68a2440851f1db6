// OPA's globs are not the shell's: the delimiters are an argument, and a class is one range or a list. So they are
// translated to RE2, whose time is linear.
import { LRUCache } from "lru-cache";
import { matches } from "./regex.js";
import { asString, BuiltinFailure, wrongType, type Value } from "./values.js";

const TOKEN = /\\(?<escaped>.)|\[(?<negated>!?)(?:(?<low>.)-(?<high>.)|(?!.-)(?<list>(?:\\.|[^\]\\])+))\]|\*\*|./gsu;

const literal = (text: string): string =>
  Array.from(text, (character) => `\\x{${character.codePointAt(0)?.toString(16)}}`).join("");

export function globToRegex(glob: string, delimiters: string): string {
  const inSegment = delimiters === "" ? "." : `[^${literal(delimiters)}]`;
  const wildcards = new Map([
    ["**", ".*"],
    ["*", `${inSegment}*`],
    ["?", inSegment],
  ]);
  let depth = 0;
  let regex = "";
  for (const { 0: token, groups = {} } of glob.matchAll(TOKEN)) {
    const { escaped, negated, low, high, list } = groups;
    if (token === "[" || token === "\\") throw new BuiltinFailure(`its glob has a ${token} that is not completed`);
    if (escaped !== undefined) {
      regex += literal(escaped);
    } else if (negated !== undefined) {
      const members =
        list === undefined ? `${literal(low ?? "")}-${literal(high ?? "")}` : literal(list.replace(/\\(.)/gsu, "$1"));
      regex += `[${negated ? "^" : ""}${members}]`;
    } else if (token === "{") {
      depth++;
      regex += "(?:";
    } else if (token === "}" && depth > 0) {
      depth--;
      regex += ")";
    } else {
      regex += token === "," && depth > 0 ? "|" : (wildcards.get(token) ?? literal(token));
    }
  }
  if (depth > 0) throw new BuiltinFailure("its glob has a { that is not closed");
  return `(?s)^${regex}$`;
}

function delimitersOf(value: Value): string {
  if (value === null) return "";
  if (!Array.isArray(value)) throw wrongType(value, "an array of delimiters, or null");
  const delimiters = value.map(asString);
  if (delimiters.some((delimiter) => Buffer.byteLength(delimiter) !== 1))
    throw new BuiltinFailure("each delimiter must be one ASCII character");
  return delimiters.join("") || ".";
}

const translated = new LRUCache<string, string>({ maxSize: 4 << 20, sizeCalculation: (regex) => 2 * regex.length });

export function globMatches(glob: Value, delimiters: Value, text: Value): boolean {
  const separators = delimitersOf(delimiters);
  const key = JSON.stringify([asString(glob), separators]);
  const regex = translated.get(key) ?? globToRegex(asString(glob), separators);
  translated.set(key, regex);
  return matches(regex, text);
}

export const quoteGlob = (text: Value): string => asString(text).replace(/[*?\\[\]{}]/g, "\\$&");
