import { hash } from "node:crypto";
import { InputError } from "./errors.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function sha256(content: string | Uint8Array): string {
  return hash("sha256", content, "base64url");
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
