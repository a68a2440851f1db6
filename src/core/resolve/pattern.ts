import { Minimatch } from "minimatch";
import type { Action } from "../api/types.js";
import { InputError } from "../base/errors.js";
import { isWithin, pathOf, segmentsOf } from "../grant/path.js";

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
  /** It has a `{` that its caller may expect to be expanded. */
  braces: boolean;
  /** A directory stands for what is beneath it too. */
  recursive: boolean;
  /** A last segment that is a link is opened as named, so that deleting or renaming touches the link. */
  keepsLinks: boolean;
}

export function hasSpecialCharacter(path: string): boolean {
  return SPECIAL.test(path);
}

export function isLiteral({ as }: Pick<Action, "as">): boolean {
  return as === "path" || as === "entry";
}

/** `literalPaths` gives the granted paths and the roots: the segments that spell one of them are never a pattern. */
export function parseNamedPath(
  path: string,
  action: Pick<Action, "scope" | "as">,
  literalPaths: () => readonly string[],
): NamedPath {
  const segments = segmentsOf(path);
  const literal = pathOf(segments);
  const reads = action.scope === "fs:read";
  const plain = {
    literal,
    base: literal,
    pattern: [],
    braces: false,
    recursive: action.as !== "entry",
    keepsLinks: !reads,
  };
  if (isLiteral(action) || !SPECIAL.test(literal)) return plain;

  const spelt = literalPaths().reduce(
    (longest, granted) => (granted.length > longest.length && isWithin(literal, granted) ? granted : longest),
    "/",
  );
  const fixed = segmentsOf(spelt).length;
  const free = segments.slice(fixed).join("/");
  const braces = free.includes("{");
  if (action.as === undefined) {
    if (!free.includes("*")) return { ...plain, braces };
    if (!reads)
      throw new InputError('it has a *; give the action as: "pattern" for a glob, or as: "path" for that name');
  }
  const start = segments.findIndex((segment, index) => index >= fixed && /[*?[]/.test(segment));
  if (start < 0) return { ...plain, braces };
  return { ...plain, base: pathOf(segments.slice(0, start)), pattern: segments.slice(start), braces };
}

/** A test for the names that a segment matches, or the one name if it is not a pattern. */
export function compileSegment(segment: string): Pick<Minimatch, "match"> | string {
  return /[*?[]/.test(segment) ? new Minimatch(segment, OPTIONS) : segment;
}
