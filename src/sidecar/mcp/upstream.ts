import { messageOf, quote } from "../../core/base/errors.js";
import type { Headers } from "../../sdk/mcp/headers.js";
import { readMessage, type Line, type Message } from "../../sdk/mcp/messages.js";

/** Many servers print a stray line and then answer, so a request is given up on only if nothing follows. */
export const GARBAGE_GRACE_MS = 10_000;

/** Each cause, here and in a rejection of `send`, completes "The MCP server …". */
export interface UpstreamListener {
  onMessage(message: Message, line?: Line): void;
  /** It wrote something that is no message. */
  onGarbage(cause: string): void;
  /** It will answer nothing more. */
  onEnd(cause: string): void;
}

/** A server behind the proxy. */
export interface Upstream {
  /** It is reached over HTTP, where a tool's marked arguments go in headers too. */
  readonly hasHeaders: boolean;
  send(message: Message, headers?: Headers): Promise<void>;
  /** Takes nothing more from the server until `caughtUp` resolves. */
  holdUntil(caughtUp: Promise<unknown>): void;
  close(): Promise<void>;
}

export type OpenUpstream = (listener: UpstreamListener) => Upstream;

/** `bytes` is the same text, if it came so. There is no `line` if the text has members that the message leaves out. */
export function parseServerText(
  text: string,
  bytes?: Uint8Array,
): { message: Message; line?: Line } | { garbage: string } {
  try {
    const value = JSON.parse(text) as object;
    const message = readMessage(value);
    if (!Object.keys(value).every((name) => name in message)) return { message };
    // In JSON these are only ever white space. Some readers end a line at a lone CR, and would find other messages in it.
    const isOneLine = !text.includes("\n") && !text.includes("\r");
    return { message, line: isOneLine ? (bytes ?? text) : text.replace(/[\r\n]/g, " ") };
  } catch (error) {
    const fault = error instanceof SyntaxError ? "it is not JSON" : messageOf(error);
    return { garbage: `wrote ${quote(text.slice(0, 201))}, which is no MCP message: ${fault}` };
  }
}
