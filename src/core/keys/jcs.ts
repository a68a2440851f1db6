import { createRequire } from "node:module";
import type * as Stable from "safe-stable-stringify";

// To import it, Node would first scan it for its exports, which is a tenth of a command's time.
const { stringify } = createRequire(import.meta.url)("safe-stable-stringify") as typeof Stable;

/**
 * RFC 8785 is JSON.stringify with members sorted by UTF-16 code unit, which is what the library writes. A token's
 * members are in that order already, and the built-in is then three times as fast.
 */
export function jcs(value: object): string {
  return isSorted(value) ? JSON.stringify(value) : stringify(value);
}

function isSorted(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (Array.isArray(value)) return value.every(isSorted);
  let previous = "";
  for (const name in value) {
    if (name < previous || !isSorted((value as Record<string, unknown>)[name])) return false;
    previous = name;
  }
  return true;
}
