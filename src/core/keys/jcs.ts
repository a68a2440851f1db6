import { stringify } from "safe-stable-stringify";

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
