import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { InputError, Unavailable } from "../../core/base/errors.js";

/** A reader that takes nothing for this long is cut off, so that it holds up no task. */
const STALL_MS = 30_000;

export function sendJson(response: ServerResponse, status: number, body: object | string | Uint8Array): void {
  if (response.headersSent) return void response.destroy();
  const bytes = typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body);
  response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(bytes) });
  response.end(bytes);
}

/** In a shape from which clients of JSON-RPC and of A2A's REST both read the message. False if nobody foresaw it. */
export function sendFault(response: ServerResponse, error: unknown): boolean {
  const isKnown = error instanceof InputError || error instanceof Unavailable;
  const message = isKnown ? error.message : "The sidecar failed; its log has the cause";
  const [status, code] = error instanceof InputError ? [error.status, -32600] : [503, -32603];
  sendJson(response, status, { jsonrpc: "2.0", id: null, error: { code, message } });
  return isKnown;
}

export const closed = (response: ServerResponse): Promise<unknown> =>
  response.closed ? Promise.resolve() : once(response, "close");

/** Aborts when the response has been sent, or its reader has left. */
export function closeSignal(response: ServerResponse): AbortSignal {
  const controller = new AbortController();
  if (response.closed) controller.abort();
  else response.on("close", () => controller.abort());
  return controller.signal;
}

/** Resolves once the reader has taken what was written, or is gone. */
export function caughtUp(response: ServerResponse): Promise<void> {
  if (!response.writableNeedDrain || response.destroyed) return Promise.resolve();
  return new Promise((resolve) => {
    const timer = setTimeout(() => response.destroy(), STALL_MS);
    const done = (): void => {
      clearTimeout(timer);
      response.off("drain", done).off("close", done);
      resolve();
    };
    response.on("drain", done).on("close", done);
  });
}
