import { hash } from "node:crypto";
import { stringify } from "safe-stable-stringify";
import { InputError } from "./errors.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function sha256(content: string | Uint8Array): string {
  return hash("sha256", content, "base64url");
}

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

export function toBase64url(text: string): string {
  return Buffer.from(text).toString("base64url");
}

/** Undefined unless `text` is the one unpadded spelling of its bytes. Node's decoder skips what it does not know. */
export function fromBase64url(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64url");
  return bytes.toString("base64url") === text ? bytes : undefined;
}

/** Drops a leading byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new InputError("it is not UTF-8 text; save it as UTF-8");
  }
}
