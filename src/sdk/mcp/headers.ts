// From 2026-07-28, Streamable HTTP repeats parts of a request in its headers, and a server refuses any that differ.
import { isRecord } from "../../core/base/json.js";
import type { Definition } from "./definitions.js";
import { statelessVersionOf, type Notification } from "./messages.js";

export type Headers = Record<string, string>;

export const PARAMETER_PREFIX = "mcp-param-";

function encode(value: string): string {
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(value) && !/^=\?base64\?.*\?=$/.test(value);
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** None in a revision with a handshake. */
export function standardHeaders(message: Notification): Headers {
  const version = statelessVersionOf(message);
  if (version === undefined) return {};
  const { name, uri, taskId } = message.params ?? {};
  const subject = [name, uri, taskId].find((value) => typeof value === "string");
  return {
    "mcp-protocol-version": version,
    "mcp-method": message.method,
    ...(subject !== undefined && { "mcp-name": encode(subject) }),
  };
}

function mirrored(schema: unknown, value: unknown): [string, string][] {
  if (!isRecord(schema)) return [];
  const name = schema["x-mcp-header"];
  if (typeof name === "string" && ["string", "number", "boolean"].includes(typeof value))
    return [[PARAMETER_PREFIX + name.toLowerCase(), encode(String(value))]];
  if (!isRecord(schema.properties) || !isRecord(value)) return [];
  return Object.entries(schema.properties).flatMap(([member, ofMember]) => mirrored(ofMember, value[member]));
}

/** For the arguments that a tool's schema marks with `x-mcp-header`. */
export function parameterHeaders(definition: Definition | undefined, args: unknown): Headers {
  return Object.fromEntries(mirrored(definition?.inputSchema, args));
}
