import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import {
  asMembers,
  asString,
  BuiltinFailure,
  compareText,
  JsonText,
  RegoNumber,
  RegoObject,
  type Value,
} from "./values.js";

const bytesOf = (value: Value): Buffer => Buffer.from(asString(value));

/** Go's strings may hold any bytes, and WASM's may not. */
function textOf(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new BuiltinFailure("the decoded bytes are not UTF-8 text");
  return bytes.toString();
}

export const digestWith =
  (algorithm: string) =>
  (value: Value): string =>
    hash(algorithm, asString(value), "hex");

export const encodeHex = (value: Value): string => bytesOf(value).toString("hex");
export const encodeBase64 = (value: Value): string => bytesOf(value).toString("base64");

function base64Bytes(text: string): Buffer | undefined {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined) ? Buffer.from(joined, "base64") : undefined;
}

export const isBase64 = (value: Value): boolean => typeof value === "string" && base64Bytes(value) !== undefined;

export function decodeBase64(value: Value): string {
  const bytes = base64Bytes(asString(value));
  if (!bytes) throw new BuiltinFailure("the text is not base64");
  return textOf(bytes);
}

export function encodeQuery(value: Value): string {
  return encodeURIComponent(asString(value))
    .replace(/[!'()*]/g, (mark) => `%${encodeHex(mark).toUpperCase()}`)
    .replaceAll("%20", "+");
}

export function decodeQuery(value: Value): string {
  const text = asString(value).replaceAll("+", " ");
  try {
    return decodeURIComponent(text);
  } catch {
    throw new BuiltinFailure("the text has a bad percent-encoding");
  }
}

export function isJson(value: Value): boolean {
  try {
    JSON.parse(asString(value));
    return true;
  } catch {
    return false;
  }
}

const JSON_STRINGS = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

/** The text is handed on, not its parse, so that numbers keep every digit. Go reads a lone surrogate as U+FFFD. */
export function fromJson(value: Value): JsonText {
  const text = asString(value);
  if (!isJson(text)) throw new BuiltinFailure("the text is not JSON");
  return new JsonText(
    text.replace(JSON_STRINGS, (string) => JSON.stringify((JSON.parse(string) as string).toWellFormed())),
  );
}

/** As Go writes it: members sorted, and the characters that matter in HTML escaped. */
export function toJson(value: Value): string {
  if (typeof value === "string")
    return JSON.stringify(value).replace(
      /[<>&\u2028\u2029]/g,
      (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  if (value === null || typeof value === "boolean") return String(value);
  if (value instanceof RegoNumber) return value.text;
  if (!(value instanceof RegoObject)) return `[${asMembers(value).map(toJson).join(",")}]`;
  const members = value.entries.map(([key, member]) => ({ name: typeof key === "string" ? key : toJson(key), member }));
  members.sort((a, b) => compareText(a.name, b.name));
  return `{${members.map(({ name, member }) => `${toJson(name)}:${toJson(member)}`).join(",")}}`;
}
