import { createRequire } from "node:module";
import { LRUCache } from "lru-cache";
import type * as Re2 from "re2js";
import { messageOf } from "../base/errors.js";
import { requireTimeLeft } from "./deadline.js";
import { asInteger, asString, BuiltinFailure, type Value } from "./values.js";

const MAX_PATTERN_LENGTH = 16 << 10;
/** A search cannot be interrupted, and takes at most a step for each instruction at each character. */
const MAX_STEPS = 100_000_000;

const compiled = new LRUCache<string, Re2.RE2JS>({
  max: 1000,
  maxSize: 1 << 20,
  sizeCalculation: (regex) => regex.programSize(),
});

export function compileRegex(pattern: string): Re2.RE2JS {
  const known = compiled.get(pattern);
  if (known) return known;
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new BuiltinFailure(`its pattern has more than ${MAX_PATTERN_LENGTH} characters`);
  // Loaded here, so that a policy with no pattern does not wait for it.
  const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof Re2;
  try {
    const regex = RE2JS.compile(pattern);
    compiled.set(pattern, regex);
    return regex;
  } catch (error) {
    throw new BuiltinFailure(messageOf(error));
  }
}

function regexFor(pattern: Value, text: Value): Re2.RE2JS {
  const regex = compileRegex(asString(pattern));
  if (regex.programSize() * asString(text).length > MAX_STEPS)
    throw new BuiltinFailure("the text is too long for so large a pattern");
  return regex;
}

/** As in Go, an empty match right after another match does not count. */
function* matchesOf(pattern: Value, text: string, limit = -1): Generator<Re2.Matcher> {
  const matcher = regexFor(pattern, text).matcher(text);
  let previousEnd = -1;
  for (let from = 0, count = 0; count !== limit && from <= text.length && matcher.find(from); requireTimeLeft()) {
    const end = matcher.end();
    const isEmpty = matcher.start() === end;
    const nextCharacterLength = (text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
    from = isEmpty ? end + nextCharacterLength : end;
    if (isEmpty && end === previousEnd) continue;
    previousEnd = end;
    count++;
    yield matcher;
  }
}

export const matches = (pattern: Value, text: Value): boolean => regexFor(pattern, text).test(asString(text));

export function isValid(pattern: Value): boolean {
  if (typeof pattern !== "string") return false;
  try {
    compileRegex(pattern);
    return true;
  } catch (error) {
    if (pattern.length > MAX_PATTERN_LENGTH) throw error;
    return false;
  }
}

export function findAll(pattern: Value, text: Value, limit: Value): string[] {
  return Array.from(matchesOf(pattern, asString(text), asInteger(limit)), (match) => match.group() ?? "");
}

export function findAllGroups(pattern: Value, text: Value, limit: Value): string[][] {
  return Array.from(matchesOf(pattern, asString(text), asInteger(limit)), (match) =>
    Array.from({ length: match.groupCount() + 1 }, (_, group) => match.group(group) ?? ""),
  );
}

export function split(pattern: Value, value: Value): string[] {
  const text = asString(value);
  const parts: string[] = [];
  let from = 0;
  let lastStart = 0;
  for (const match of matchesOf(pattern, text)) {
    lastStart = match.start();
    if (match.end() > 0) parts.push(text.slice(from, lastStart));
    from = match.end();
  }
  const hasTail = lastStart < text.length || (text === "" && pattern !== "");
  return hasTail ? [...parts, text.slice(from)] : parts;
}

/** `$$`, `${name}` or `$name`, where a name is as long as it can be: `$1x` is the group `1x`. */
const REFERENCE = /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu;

function groupNamed(match: Re2.Matcher, name: string): string {
  const group = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : match.pattern().namedGroups()[name];
  return typeof group === "number" && group <= match.groupCount() ? (match.group(group) ?? "") : "";
}

export function replace(value: Value, pattern: Value, replacement: Value): string {
  const text = asString(value);
  const template = asString(replacement);
  let result = "";
  let from = 0;
  for (const match of matchesOf(pattern, text)) {
    result += text.slice(from, match.start());
    result += template.replace(REFERENCE, (_, braced?: string, bare?: string) => {
      const name = braced ?? bare;
      return name === undefined ? "$" : groupNamed(match, name);
    });
    from = match.end();
  }
  return result + text.slice(from);
}
