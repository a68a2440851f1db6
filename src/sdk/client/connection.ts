import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Decision } from "../../core/api/types.js";
import { codeOf, messageOf } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import { isRecord } from "../../core/base/json.js";
import { tokensIn } from "../../core/runtime/secret.js";
import { DecisionUnavailable } from "./errors.js";

export interface ConnectionOptions {
  /** The service's URL, such as `http://127.0.0.1:8181`. */
  url: string;
  /** This client's bearer token. Of several lines, as in a file while it is rotated, the last is used. */
  token: string;
  /** How long a request may take, with any repeats of it. 5,000 unless given. */
  timeoutMs?: number;
  /** PEM certificates to trust besides Node's own roots. */
  ca?: string | string[];
}

/** Node's `ca` option would replace its roots, and those that `NODE_EXTRA_CA_CERTS` adds. */
export function withRoots(ca: string | string[] | undefined): string[] | undefined {
  if (ca === undefined) return undefined;
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  // Importing them would cost every command that has no `ca`.
  const { rootCertificates } = process.getBuiltinModule("node:tls");
  // Node has warned of a file that is missing, and goes on without it.
  return [...rootCertificates, ...(extra && existsSync(extra) ? [readText(extra)] : []), ...[ca].flat()];
}

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body: string | undefined;
  /** So that undici never sends it again by itself. */
  idempotent: false;
}

export interface Reply {
  status: number;
  text: string;
}

export interface HttpClient {
  exchange(request: HttpRequest, timeoutMs: number): Promise<Reply>;
  close(): Promise<void>;
}

type HttpClientClass = new (origin: string, ca: string[] | undefined, timeoutMs: number) => HttpClient;

export const tooLate = (timeoutMs: number): Error => new Error(`no answer within ${timeoutMs} ms`);

export function isDecision(answer: unknown): answer is Decision {
  return (
    isRecord(answer) &&
    typeof answer.allow === "boolean" &&
    typeof answer.decision_id === "string" &&
    Array.isArray(answer.reasons)
  );
}

/** As when the service restarts. */
const LOST_CONNECTION = ["ECONNREFUSED", "ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 250;
/** Well within the time for which the service knows a key. */
const MAX_REPEATING_MS = 30_000;

/** Calls the service's API. */
export class Connection {
  readonly #http: HttpClient;
  readonly #url: URL;
  readonly #authorization: string;
  readonly #basePath: string;
  readonly timeoutMs: number;

  constructor({ url, token, timeoutMs = 5000, ca }: ConnectionOptions, Client: HttpClientClass) {
    const parsed = URL.parse(url);
    if (!parsed || !/^https?:$/.test(parsed.protocol))
      throw new TypeError("url must be the service's http or https URL");
    if (typeof token !== "string" || token.trim() === "") throw new TypeError("token must be a client's bearer token");
    this.#url = parsed;
    this.#http = new Client(parsed.origin, withRoots(ca), timeoutMs);
    this.#authorization = `Bearer ${tokensIn(token).at(-1)}`;
    this.#basePath = parsed.pathname.replace(/\/$/, "");
    this.timeoutMs = timeoutMs;
  }

  /** With `idempotencyKey`, a request whose connection is lost is sent again under that key. Without, it is sent once. */
  async call(
    method: "GET" | "POST" | "DELETE",
    route: string,
    body?: object,
    idempotencyKey?: string,
    traceparent?: string,
  ): Promise<unknown> {
    let status: number | undefined;
    let answer: unknown;
    try {
      const isForm = body instanceof URLSearchParams;
      const headers: HttpRequest["headers"] = {
        authorization: this.#authorization,
        "content-type": isForm ? "application/x-www-form-urlencoded" : "application/json",
      };
      if (idempotencyKey !== undefined) headers["idempotency-key"] = idempotencyKey;
      if (traceparent !== undefined) headers.traceparent = traceparent;
      const request: HttpRequest = {
        method,
        path: this.#basePath + route,
        headers,
        body: isForm ? body.toString() : body && JSON.stringify(body),
        idempotent: false,
      };
      const response = await (idempotencyKey === undefined
        ? this.#http.exchange(request, this.timeoutMs)
        : this.#repeat(request));
      status = response.status;
      answer = status === 204 ? undefined : JSON.parse(response.text);
    } catch (error) {
      throw new DecisionUnavailable(
        `hopgate at ${this.#url.origin} gave no answer: ${messageOf(error)}`,
        status,
        error,
      );
    }
    if (status < 300) return answer;
    const detail = isRecord(answer) && (answer.detail ?? answer.error_description);
    throw new DecisionUnavailable(
      `hopgate answered ${status}: ${typeof detail === "string" ? detail : "no detail"}`,
      status,
    );
  }

  async #repeat(request: HttpRequest): Promise<Reply> {
    const startedAt = performance.now();
    for (let pauseMs = FIRST_PAUSE_MS, elapsedMs = 0; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await this.#http.exchange(request, this.timeoutMs - elapsedMs);
      } catch (error) {
        elapsedMs = Math.ceil(performance.now() - startedAt) + pauseMs;
        const hasTime = elapsedMs + pauseMs < Math.min(this.timeoutMs, MAX_REPEATING_MS);
        if (!hasTime || !LOST_CONNECTION.includes(codeOf(error) ?? "")) throw error;
      }
      await sleep(pauseMs);
    }
  }

  close(): Promise<void> {
    return this.#http.close();
  }
}
