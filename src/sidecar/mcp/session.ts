import { InputError, messageOf, quote } from "../../core/base/errors.js";
import type { TaskSource } from "../../sdk/mcp/guard.js";
import {
  CODES,
  errorFor,
  isRequest,
  isResponse,
  META,
  metaOf,
  statelessVersionOf,
  type Id,
  type Line,
  type Message,
  type Notification,
  type Request,
} from "../../sdk/mcp/messages.js";
import { Relay, type RelayOptions } from "../../sdk/mcp/relay.js";
import { caughtUp } from "../http/respond.js";
import type { Reply } from "./reply.js";
import { GARBAGE_GRACE_MS, type OpenUpstream, type Upstream } from "./upstream.js";

/** What a server says before the client has a stream open, such as its first `roots/list`. */
const MAX_UNDELIVERED = 16;
const SUBSCRIPTION_ID = `${META}subscriptionId`;

export interface SessionOptions extends Pick<RelayOptions, "map" | "tools" | "report" | "timeoutMs"> {
  openUpstream: OpenUpstream;
}

interface Asked {
  /** As the client sent it. */
  request: Request;
  reply: Reply;
}

/**
 * One connection to a server, and the HTTP responses that wait for it. A client with a handshake has its own. Clients of
 * the stateless revisions share one, so there each request gets a new id, and nothing goes to a client that did not ask.
 */
export class Session {
  usedAt = performance.now();
  readonly #relay: Relay;
  readonly #upstream: Upstream;
  /** By the id that the server knows. */
  readonly #asked = new Map<Id, Asked>();
  readonly #undelivered: Message[] = [];
  #listener: Reply | undefined;
  #lastId = 0;

  constructor(
    private readonly options: SessionOptions,
    private readonly isShared: boolean,
    private readonly onEnd: () => void,
  ) {
    this.#relay = new Relay({
      ...options,
      toClient: (message, line) => this.#deliver(message, line),
      toServer: (message) => this.#upstream.send(message),
    });
    this.#upstream = options.openUpstream({
      onMessage: (message, line) => this.#relay.fromServer(message, line),
      onGarbage: (cause) => {
        options.report(`the MCP server ${cause}`);
        this.#relay.open.failSoon(`${cause}; no answer followed`, GARBAGE_GRACE_MS);
      },
      onEnd: (cause) => void this.close(cause),
    });
  }

  get isIdle(): boolean {
    return this.#asked.size === 0;
  }

  /** `reply` gets the result, and what the server says about the request meanwhile. */
  async request(request: Request, reply: Reply, tasksOf: TaskSource): Promise<void> {
    const sent = this.isShared ? renumbered(request, ++this.#lastId) : request;
    const { id } = sent;
    if (this.#asked.has(id)) throw new InputError(`The id ${quote(id)} is that of a request that is still open`);
    this.#asked.set(id, { request, reply });
    reply.response.on("close", () => {
      if (this.#asked.get(id)?.reply !== reply) return;
      // Nothing is kept for a client to resume, so no result could reach it.
      const cancelled = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: id } } as const;
      this.tell(cancelled, tasksOf).catch(() => undefined);
    });
    this.#flush(reply);
    try {
      await this.#send(sent, tasksOf);
    } catch (error) {
      this.options.report(`the MCP server ${messageOf(error)}`);
      this.#deliver(errorFor(id, CODES.internalError, `The MCP server ${messageOf(error)}`));
    }
  }

  /** For a notification, or an answer to a request of the server's. */
  tell(message: Message, tasksOf: TaskSource): Promise<void> {
    if (!isResponse(message) && message.method === "notifications/cancelled") {
      const id = message.params?.requestId as Id;
      const reply = this.#asked.get(id)?.reply;
      this.#asked.delete(id);
      reply?.openStream();
      reply?.response.end();
    }
    return this.#send(message, tasksOf);
  }

  /** The stream for what belongs to no request. */
  listen(reply: Reply): void {
    this.#listener?.response.end();
    this.#listener = reply;
    reply.response.on("close", () => {
      if (this.#listener === reply) this.#listener = undefined;
    });
    reply.openStream();
    this.#flush(reply);
  }

  async close(cause = "was stopped"): Promise<void> {
    this.onEnd();
    this.#relay.open.failAll(cause);
    this.#listener?.response.end();
    await this.#upstream.close();
  }

  #send(message: Message, tasksOf: TaskSource): Promise<void> {
    this.usedAt = performance.now();
    return this.#relay.fromClient(message, {
      tasksOf,
      send: (judged, headers) => this.#upstream.send(judged, headers),
      mirrorsArguments: this.#upstream.hasHeaders && isRequest(message) && statelessVersionOf(message) !== undefined,
    });
  }

  #deliver(message: Message, line?: Line): void {
    const asked = isResponse(message) ? this.#asked.get(message.id as Id) : this.#askedAbout(message);
    if (isResponse(message)) this.#asked.delete(message.id as Id);
    const isSessions = !this.isShared && !isResponse(message);
    const reply =
      asked?.reply ?? (isSessions ? (this.#listener ?? [...this.#asked.values()].at(-1)?.reply) : undefined);
    if (!reply) {
      if (isSessions && this.#undelivered.length < MAX_UNDELIVERED) this.#undelivered.push(message);
      return;
    }
    if (asked && this.isShared) reply.send(asAsked(message, asked.request));
    else reply.send(message, line);
    if (reply.response.writableNeedDrain) this.#upstream.holdUntil(caughtUp(reply.response));
  }

  #askedAbout(message: Notification): Asked | undefined {
    const token = message.params?.progressToken;
    if (this.isShared) return this.#asked.get((token ?? metaOf(message)[SUBSCRIPTION_ID]) as Id);
    if (token === undefined) return undefined;
    return [...this.#asked.values()].find(({ request }) => metaOf(request).progressToken === token);
  }

  #flush(reply: Reply): void {
    for (const message of this.#undelivered.splice(0)) reply.send(message);
  }
}

function renumbered(request: Request, id: number): Request {
  const meta = metaOf(request);
  const _meta = "progressToken" in meta ? { ...meta, progressToken: id } : meta;
  return { ...request, id, params: { ...request.params, _meta } };
}

/** With the client's own id and progress token in place of the session's. */
function asAsked(message: Message, request: Request): Message {
  const withOwnId = (members: Record<string, unknown> | undefined): object => {
    const meta = metaOf({ params: members });
    return SUBSCRIPTION_ID in meta ? { _meta: { ...meta, [SUBSCRIPTION_ID]: request.id } } : {};
  };
  if (isResponse(message))
    return {
      ...message,
      id: request.id,
      result: message.result && { ...message.result, ...withOwnId(message.result) },
    };
  const progress = message.params?.progressToken === undefined ? {} : { progressToken: metaOf(request).progressToken };
  return { ...message, params: { ...message.params, ...progress, ...withOwnId(message.params) } };
}
