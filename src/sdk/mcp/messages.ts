// JSON-RPC as MCP uses it, in the revisions with a handshake and in those from 2026-07-28 that have none.
import { InputError } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";

export type Id = string | number;
export type Members = Record<string, unknown>;

export interface Notification {
  jsonrpc: "2.0";
  method: string;
  params?: Members;
}

export interface Request extends Notification {
  id: Id;
}

export interface Response {
  jsonrpc: "2.0";
  id: Id | null;
  result?: Members;
  error?: { code: number; message: string; data?: unknown };
}

export type Message = Request | Notification | Response;

/** A message as its sender wrote it, on one line. Passing that on spares a copy, and rounds no large number. */
export type Line = string | Uint8Array;

export const META = "io.modelcontextprotocol/";

export const CODES = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  internalError: -32603,
  /** Outside the range that JSON-RPC and MCP reserve. */
  refused: 403,
};

export const isId = (id: unknown): id is Id => typeof id === "string" || Number.isSafeInteger(id);
export const isRequest = (message: Message): message is Request => "method" in message && "id" in message;
export const isResponse = (message: Message): message is Response => !("method" in message);

/** A new message with the protocol's members and no others, so that no reader can take it for another kind. */
export function readMessage(value: unknown): Message {
  if (Array.isArray(value)) throw new InputError("it is a batch, which MCP does not have; send one message at a time");
  if (!isRecord(value) || value.jsonrpc !== "2.0") throw new InputError('it is not an object with jsonrpc "2.0"');
  const { id, method, params, result, error } = value;
  if (method !== undefined) {
    if (typeof method !== "string" || (params !== undefined && !isRecord(params)) || (id !== undefined && !isId(id)))
      throw new InputError("its method must be a string, its params an object, and its id a string or an integer");
    const message: Notification | Request =
      id === undefined ? { jsonrpc: "2.0", method } : { jsonrpc: "2.0", id, method };
    if (params) message.params = params;
    return message;
  }
  if (isId(id) && isRecord(result) && error === undefined) return { jsonrpc: "2.0", id, result };
  if (isRecord(error) && typeof error.message === "string" && result === undefined)
    return { jsonrpc: "2.0", id: isId(id) ? id : null, error: error as Response["error"] };
  throw new InputError("it has no method, and is no result or error");
}

export function metaOf({ params }: Pick<Notification, "params">): Members {
  return isRecord(params?._meta) ? params._meta : {};
}

/** Undefined in a revision with a handshake. */
export function statelessVersionOf(message: Notification): string | undefined {
  const version = metaOf(message)[`${META}protocolVersion`];
  return typeof version === "string" ? version : undefined;
}

export function resultFor(request: Request, result: Members): Response {
  return {
    jsonrpc: "2.0",
    id: request.id,
    result: statelessVersionOf(request) ? { ...result, resultType: "complete" } : result,
  };
}

export function errorFor(id: Id | null, code: number, message: string, data?: unknown): Response {
  return { jsonrpc: "2.0", id, error: { code, message, ...(data !== undefined && { data }) } };
}
