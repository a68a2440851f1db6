import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { decodeText } from "../../core/base/encoding.js";
import { InputError, messageOf, withSubject } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { parseStrictJson } from "../../core/base/strict-json.js";
import type { TaskSource } from "../../sdk/mcp/guard.js";
import {
  CODES,
  errorFor,
  isId,
  isRequest,
  readMessage,
  statelessVersionOf,
  type Line,
  type Message,
} from "../../sdk/mcp/messages.js";
import { Relay, type RelayOptions } from "../../sdk/mcp/relay.js";
import { MAX_MESSAGE_BYTES, readLines, writeMessage } from "./lines.js";
import { GARBAGE_GRACE_MS, type OpenUpstream, type Upstream } from "./upstream.js";

/** For the answers to what a client sent just before it closed its end. */
const LAST_ANSWERS_MS = 5000;

export interface ProxyOptions extends Pick<RelayOptions, "map" | "tools" | "report" | "timeoutMs"> {
  input: Readable;
  output: Writable;
  openUpstream: OpenUpstream;
  tasksOf: TaskSource;
}

/** An MCP server on a pair of streams that guards another. */
export class StdioProxy {
  readonly relay: Relay;
  /** Resolves once the server is stopped, with why if the server ended first. */
  readonly ended: Promise<string | undefined>;
  readonly #upstream: Upstream;
  #end: (cause?: string) => void = () => undefined;
  #isBehind = false;

  constructor(private readonly options: ProxyOptions) {
    const { input, report, openUpstream } = options;
    this.relay = new Relay({
      ...options,
      toClient: (message, line) => this.#write(message, line),
      toServer: (message) => this.#upstream.send(message),
    });
    this.#upstream = openUpstream({
      onMessage: (message, line) => this.relay.fromServer(message, line),
      onGarbage: (cause) => {
        report(`the MCP server ${cause}`);
        this.relay.open.failSoon(`${cause}; no answer followed`, GARBAGE_GRACE_MS);
      },
      onEnd: (cause) => this.#end(cause),
    });
    this.ended = new Promise<string | undefined>((resolve) => {
      this.#end = resolve;
    }).then((cause) => this.#finish(cause));
    readLines(input, (line) => void this.#receive(line));
    input.on("end", () => void this.#whenAnswered().then(() => this.#end()));
  }

  stop(): void {
    this.#end();
  }

  async #finish(cause: string | undefined): Promise<string | undefined> {
    this.relay.open.failAll(cause ?? "was stopped");
    await this.#upstream.close();
    // Those that were still being judged now fail to be sent, and are answered so.
    if (cause !== undefined) await this.#whenAnswered();
    return cause;
  }

  async #whenAnswered(): Promise<void> {
    const deadline = performance.now() + LAST_ANSWERS_MS;
    while (this.relay.isBusy && performance.now() < deadline) await sleep(10);
  }

  async #receive(line: Buffer | undefined): Promise<void> {
    const message = this.#parse(line);
    if (!message) return;
    try {
      await this.relay.fromClient(message, {
        tasksOf: this.options.tasksOf,
        send: (judged, headers) => this.#upstream.send(judged, headers),
        mirrorsArguments: this.#upstream.hasHeaders && isRequest(message) && statelessVersionOf(message) !== undefined,
      });
    } catch (error) {
      this.options.report(`the MCP server ${messageOf(error)}`);
      if (isRequest(message))
        this.#write(errorFor(message.id, CODES.internalError, `The MCP server ${messageOf(error)}`));
    }
  }

  #parse(line: Buffer | undefined): Message | undefined {
    try {
      if (!line) throw new InputError(`The message has more than ${MAX_MESSAGE_BYTES >> 20} MiB`);
      const value = parseStrictJson(
        "The message",
        withSubject("The message is not JSON", () => decodeText(line)),
      );
      return withSubject("The message is refused", () => readMessage(value));
    } catch (error) {
      const ids = requestIdsIn(line);
      const code = ids ? CODES.invalidRequest : CODES.parseError;
      for (const id of ids?.length ? ids : [null]) this.#write(errorFor(id, code, messageOf(error)));
      return undefined;
    }
  }

  #write(message: Message, line?: Line): void {
    const { output } = this.options;
    if (writeMessage(output, message, line) || this.#isBehind || !output.writableNeedDrain) return;
    this.#isBehind = true;
    const caughtUp = (): void => {
      this.#isBehind = false;
    };
    this.#upstream.holdUntil(once(output, "drain").then(caughtUp, caughtUp));
  }
}

/** Whom to tell that a line is refused, so that nobody waits. Undefined if it is not JSON at all. */
function requestIdsIn(line: Buffer | undefined): (string | number)[] | undefined {
  try {
    const messages = [JSON.parse(String(line)) as unknown].flat().filter(isRecord);
    return messages.flatMap(({ id, method }) => (method !== undefined && isId(id) ? [id] : []));
  } catch {
    return undefined;
  }
}
