import { messageOf } from "../../core/base/errors.js";
import { refusalOf } from "../client/errors.js";
import { refuseUnknownOptions } from "../client/options.js";
import { overlay } from "../client/overlay.js";
import type { GuardedTask } from "../client/task.js";
import type { Hopgate } from "../hopgate.js";
import { PARAMETER_PREFIX, type Headers } from "./headers.js";
import { isRequest, readMessage, type Message } from "./messages.js";
import { Relay } from "./relay.js";
import { loadToolMap, type ToolMap } from "./tool-map.js";

/** What both generations of the official SDK ask of a client's transport. */
export interface McpTransport {
  start(): Promise<void>;
  close(): Promise<void>;
  send(message: never, options?: never): Promise<void>;
  onmessage?: (message: never, extra?: never) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
}

export interface GuardTransportOptions {
  /** A map, the path of its YAML or JSON file, or `"filesystem"`. */
  tools: string | ToolMap;
  /** Every request is this task's. Without it, each is the task's in which it is made. */
  task?: GuardedTask;
}

interface SendOptions {
  headers?: Headers;
  requestSignal?: AbortSignal;
}

const isMirrored = ([name]: [string, string]): boolean => name.toLowerCase().startsWith(PARAMETER_PREFIX);

/** The client made its headers from the arguments as they were before they were judged. */
function withHeaders(options: SendOptions | undefined, mirrored: Headers | undefined): SendOptions | undefined {
  if (!mirrored) return options;
  const others = Object.entries(options?.headers ?? {}).filter((header) => !isMirrored(header));
  return { ...options, headers: { ...Object.fromEntries(others), ...mirrored } };
}

/**
 * Guards the transport of an MCP client, as `hopgate mcp proxy` guards a server. Connect the client to what it returns,
 * and do not use `transport` itself again.
 */
export function guardTransport<Transport extends McpTransport>(
  gate: Hopgate,
  transport: Transport,
  options: GuardTransportOptions,
): Transport {
  refuseUnknownOptions("guardTransport", options, ["tools", "task"]);
  if ("task" in options && !options.task)
    throw new TypeError("guardTransport's task is undefined; read gate.task inside a guarded task");
  const inner = transport as McpTransport;
  const send = (message: Message, sendOptions?: SendOptions): Promise<void> =>
    inner.send(message as never, sendOptions as never);
  const own: Omit<McpTransport, "start" | "close"> = {
    async send(value, sendOptions: SendOptions | undefined) {
      const task = options.task ?? gate.task;
      // As it would be on the wire, so that nothing in it can change once it is judged.
      const message = readMessage(JSON.parse(JSON.stringify(value)));
      if (isRequest(message)) sendOptions?.requestSignal?.addEventListener("abort", () => relay.cancel(message.id));
      await relay.fromClient(message, {
        tasksOf: () => [task ?? refuseWithoutTask()],
        send: (judged, mirrored) => send(judged, withHeaders(sendOptions, mirrored)),
        mirrorsArguments: Object.entries(sendOptions?.headers ?? {}).some(isMirrored),
      });
    },
    onmessage: inner.onmessage,
    onclose: inner.onclose,
  };
  const relay = new Relay({
    map: loadToolMap(options.tools),
    tools: gate.toolGuard,
    toClient: (message) => own.onmessage?.(message as never),
    toServer: send,
    report: (text) => inner.onerror?.(new Error(`hopgate: ${text}`)),
  });
  inner.onmessage = (value) => {
    try {
      relay.fromServer(readMessage(value));
    } catch (error) {
      inner.onerror?.(new Error(`hopgate: the MCP server's message is dropped: ${messageOf(error)}`));
    }
  };
  inner.onclose = () => {
    own.onclose?.();
    relay.open.failAll("has closed the connection");
  };
  // A client also reads members that only some transports have, such as `sessionId`, `pid` and `finishAuth`.
  return overlay(transport, own);
}

function refuseWithoutTask(): never {
  const message = "The request was made outside a guarded task; give guardTransport a task, or call inside gate.run()";
  throw refusalOf(undefined, [{ code: "no_task", message }]);
}
