import { Minimatch } from "minimatch";
import { isWithin, pathOf, segmentsOf } from "../common/path.js";

const SPECIAL = /[*?[{]/;
const OPTIONS = {
  dot: true,
  nobrace: true,
  noext: true,
  noglobstar: true,
  nonegate: true,
  nocomment: true,
  platform: "linux",
} as const;

export interface NamedPath {
  /** The whole path, normalised, read as a plain name. */
  literal: string;
  /** The fixed leading directory of a pattern; otherwise `literal`. */
  base: string;
  /** The segments of a pattern after `base`. */
  pattern: string[];
  braces: boolean;
}

export function hasSpecialCharacter(path: string): boolean {
  return SPECIAL.test(path);
}

/** `literalPaths` gives the granted paths and the roots: the segments that spell one of them are never a pattern. */
export function parseNamedPath(path: string, literalPaths: () => readonly string[]): NamedPath {
  const segments = segmentsOf(path);
  const literal = pathOf(segments);
  if (!SPECIAL.test(literal)) return { literal, base: literal, pattern: [], braces: false };
  const spelt = literalPaths().reduce(
    (longest, granted) => (granted.length > longest.length && isWithin(literal, granted) ? granted : longest),
    "/",
  );
  const fixed = segmentsOf(spelt).length;
  const start = segments.findIndex((segment, index) => index >= fixed && /[*?[]/.test(segment));
  const braces = segments.slice(fixed).some((segment) => segment.includes("{"));
  return start < 0
    ? { literal, base: literal, pattern: [], braces }
    : { literal, base: pathOf(segments.slice(0, start)), pattern: segments.slice(start), braces };
}

/** A test for the names that a segment matches, or the one name if it is not a pattern. */
export function compileSegment(segment: string): Pick<Minimatch, "match"> | string {
  return /[*?[]/.test(segment) ? new Minimatch(segment, OPTIONS) : segment;
}
