import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { Agent, EnvHttpProxyAgent, request, type Dispatcher } from "undici";
import { isLoopback } from "../../core/base/download.js";
import { messageOf, quote } from "../../core/base/errors.js";
import { standardHeaders, type Headers } from "../../sdk/mcp/headers.js";
import {
  isRequest,
  isResponse,
  statelessVersionOf,
  type Id,
  type Message,
  type Request,
} from "../../sdk/mcp/messages.js";
import { MAX_MESSAGE_BYTES } from "./lines.js";
import { parseServerText, type Upstream, type UpstreamListener } from "./upstream.js";

const RECONNECT_MS = 1000;
const QUICK_MS = 10_000;
const EVENT_STREAM = "text/event-stream";

/** One request, or the session's own stream, across the connections that carry it. */
interface Exchange {
  request?: Request;
  readonly abort: AbortController;
  isAnswered?: boolean;
  lastEventId?: string;
  retryMs?: number;
}

/** A server that speaks Streamable HTTP, with sessions or without. No redirect is followed. */
export class HttpServer implements Upstream {
  readonly hasHeaders = true;
  readonly #dispatcher: Dispatcher;
  readonly #exchanges = new Map<Id, Exchange>();
  readonly #listening: Exchange = { abort: new AbortController() };
  /** What the handshake settled. */
  readonly #session: Headers = {};
  /** Separate connections keep no order, so whatever follows a step of the handshake waits for it. */
  #handshake: Promise<unknown> = Promise.resolve();
  #caughtUp: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly url: URL,
    private readonly headers: Headers,
    private readonly listener: UpstreamListener,
  ) {
    // The relay limits each request's time.
    const limits = { headersTimeout: 0, bodyTimeout: 0 };
    this.#dispatcher = isLoopback(url) ? new Agent(limits) : new EnvHttpProxyAgent(limits);
  }

  send(message: Message, headers: Headers = {}): Promise<void> {
    const method = isResponse(message) ? undefined : message.method;
    const sent = this.#handshake.then(() => this.#post(message, headers));
    if (method === "initialize" || method === "notifications/initialized")
      this.#handshake = sent.catch(() => undefined);
    return sent;
  }

  holdUntil(caughtUp: Promise<unknown>): void {
    this.#caughtUp = caughtUp;
  }

  async close(): Promise<void> {
    this.#listening.abort.abort();
    if (this.#session["mcp-session-id"] !== undefined)
      await this.#open("DELETE", {}, AbortSignal.timeout(RECONNECT_MS)).catch(() => undefined);
    await this.#dispatcher.destroy();
  }

  async #post(message: Message, extra: Headers): Promise<void> {
    if (!isResponse(message) && message.method === "notifications/cancelled") {
      const cancelled = this.#exchanges.get(message.params?.requestId as Id);
      cancelled?.abort.abort();
      // Without sessions, closing a request's stream is what cancels it.
      if (cancelled?.request && statelessVersionOf(cancelled.request)) return;
    }
    const headers = {
      "content-type": "application/json",
      ...(!isResponse(message) && standardHeaders(message)),
      ...extra,
    };
    if (isRequest(message)) return this.#exchange(message, headers);
    const { statusCode, body } = await this.#open("POST", headers, AbortSignal.timeout(QUICK_MS), message);
    await body.dump();
    if (statusCode >= 300) throw new Error(`answered HTTP ${statusCode}`);
    if (!isResponse(message) && message.method === "notifications/initialized") void this.#listen();
  }

  async #exchange(asked: Request, headers: Headers): Promise<void> {
    const exchange: Exchange = { request: asked, abort: new AbortController() };
    this.#exchanges.set(asked.id, exchange);
    try {
      const response = await this.#open("POST", headers, exchange.abort.signal, asked);
      const session = response.headers["mcp-session-id"];
      if (asked.method === "initialize" && typeof session === "string") this.#session["mcp-session-id"] = session;
      await this.#read(response, exchange);
      // In a session, a server may close a stream that has ids, and send the rest when it is asked again.
      while (!exchange.isAnswered && exchange.lastEventId !== undefined && !statelessVersionOf(asked)) {
        await sleep(exchange.retryMs ?? RECONNECT_MS, undefined, { signal: exchange.abort.signal });
        await this.#resume(exchange);
      }
      if (!exchange.isAnswered) throw new Error(`ended its answer to ${asked.method} with no result`);
    } finally {
      if (this.#exchanges.get(asked.id) === exchange) this.#exchanges.delete(asked.id);
    }
  }

  /** The session's own stream, for what belongs to no request. A server need not offer one. */
  async #listen(): Promise<void> {
    const exchange = this.#listening;
    const { signal } = exchange.abort;
    while (!signal.aborted) {
      const refusal: unknown = await this.#resume(exchange).catch((error: unknown) => error);
      if (refusal instanceof HttpRefusal && refusal.status < 500) return;
      await sleep(exchange.retryMs ?? RECONNECT_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  async #resume(exchange: Exchange): Promise<void> {
    const from: Headers = exchange.lastEventId === undefined ? {} : { "last-event-id": exchange.lastEventId };
    await this.#read(await this.#open("GET", { ...from, accept: EVENT_STREAM }, exchange.abort.signal), exchange);
  }

  #open(method: string, headers: Headers, signal: AbortSignal, message?: Message): Promise<Dispatcher.ResponseData> {
    return request(this.url, {
      method,
      headers: { ...this.headers, accept: `application/json, ${EVENT_STREAM}`, ...this.#session, ...headers },
      body: message && JSON.stringify(message),
      signal,
      dispatcher: this.#dispatcher,
    }).catch((error: unknown) => {
      throw new Error(`at ${this.url.origin} cannot be reached: ${messageOf(error)}`);
    });
  }

  async #read({ statusCode, headers, body }: Dispatcher.ResponseData, exchange: Exchange): Promise<void> {
    const isStream = statusCode === 200 && String(headers["content-type"]).toLowerCase().startsWith(EVENT_STREAM);
    const parser = createParser({
      onEvent: ({ id, data }) => {
        exchange.lastEventId = id ?? exchange.lastEventId;
        if (data !== "") this.#deliver(data, exchange);
      },
      onRetry: (milliseconds) => {
        exchange.retryMs = Math.min(Math.max(milliseconds, 50), QUICK_MS);
      },
      maxBufferSize: MAX_MESSAGE_BYTES,
    });
    let text = "";
    for await (const chunk of decoded(body)) {
      if (isStream) parser.feed(chunk);
      else text += chunk;
      if (text.length > MAX_MESSAGE_BYTES)
        throw new Error(`sent more than ${MAX_MESSAGE_BYTES >> 20} MiB in one message`);
      if (exchange.isAnswered) return;
      await this.#caughtUp;
    }
    if (isStream) return;
    if (statusCode === 200 && exchange.request) return this.#deliver(text, exchange);
    this.#refuse(statusCode, text, exchange);
  }

  /** An error of the protocol's is passed on, since a client chooses its revision by it. */
  #refuse(status: number, text: string, exchange: Exchange): void {
    if (status === 404 && exchange.request && this.#session["mcp-session-id"] !== undefined)
      return this.listener.onEnd("has ended the session; connect again");
    const parsed = parseServerText(text);
    if (exchange.request && "message" in parsed && isResponse(parsed.message) && parsed.message.error) {
      exchange.isAnswered = true;
      return this.listener.onMessage({ ...parsed.message, id: exchange.request.id });
    }
    const hint = status === 401 || status === 403 ? "; check the headers file" : "";
    throw new HttpRefusal(status, `answered HTTP ${status} with ${quote(text.slice(0, 201))}${hint}`);
  }

  #deliver(text: string, exchange: Exchange): void {
    const parsed = parseServerText(text);
    if ("garbage" in parsed) throw new Error(parsed.garbage);
    const { message, line } = parsed;
    if (isResponse(message) && message.id === exchange.request?.id) {
      exchange.isAnswered = true;
      const version = exchange.request.method === "initialize" && message.result?.protocolVersion;
      if (typeof version === "string") this.#session["mcp-protocol-version"] = version;
    }
    this.listener.onMessage(message, line);
  }
}

class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

async function* decoded(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  try {
    for await (const chunk of body) yield decoder.decode(chunk, { stream: true });
  } catch (error) {
    throw new Error("broke off its answer", { cause: error });
  }
}
