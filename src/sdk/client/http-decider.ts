import { randomUUID } from "node:crypto";
import type { Decider } from "../../core/api/decider.js";
import type {
  Approval,
  CallDecision,
  CallRequest,
  DecideRequest,
  Decision,
  IssuedRoot,
  TokenExchange,
  UsableRequest,
  UsableScopes,
} from "../../core/api/types.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { Connection, isDecision, type ConnectionOptions } from "./connection.js";
import { DecisionUnavailable } from "./errors.js";
import { PooledHttp } from "./pooled-http.js";

const notHopgate = (): Error => new DecisionUnavailable("The service's answer is not a decision; check url");

export class HttpDecider implements Decider {
  readonly #connection: Connection;
  /** Each wait for an approval holds a connection, and decisions must not queue behind them. */
  readonly #waiting: Connection;

  constructor(options: ConnectionOptions) {
    this.#connection = new Connection(options, PooledHttp);
    this.#waiting = new Connection(options, PooledHttp);
  }

  async decide(request: DecideRequest, traceparent?: string): Promise<Decision> {
    const answer = await this.#connection.call("POST", "/v1/decide", request, randomUUID(), traceparent);
    if (!isDecision(answer)) throw notHopgate();
    return answer;
  }

  async checkCall(request: CallRequest): Promise<CallDecision> {
    const answer = await this.#connection.call("POST", "/v1/calls", request);
    if (
      !isRecord(answer) ||
      typeof answer.allow !== "boolean" ||
      !Array.isArray(answer.reasons) ||
      !isStringArray(answer.principals)
    )
      throw notHopgate();
    return answer as CallDecision;
  }

  async preflight(request: DecideRequest): Promise<readonly number[]> {
    const answer = await this.#connection.call("POST", "/v1/preflight", request, randomUUID());
    if (!isRecord(answer) || !Array.isArray(answer.walkable)) throw notHopgate();
    return answer.walkable as number[];
  }

  async usable(request: UsableRequest): Promise<UsableScopes> {
    const answer = await this.#connection.call("POST", "/v1/usable", request, randomUUID());
    if (!isRecord(answer) || !isStringArray(answer.usable) || !Array.isArray(answer.reasons)) throw notHopgate();
    return answer as UsableScopes;
  }

  async approval(id: string, waitSeconds: number): Promise<Approval> {
    const wait = Math.min(waitSeconds, this.#waiting.timeoutMs / 2000).toFixed(3);
    const answer = await this.#waiting.call(
      "GET",
      `/v1/approvals/${encodeURIComponent(id)}?wait=${wait}`,
      undefined,
      randomUUID(),
    );
    if (!isRecord(answer) || typeof answer.status !== "string") throw notHopgate();
    return answer as Approval;
  }

  async exchange(request: TokenExchange): Promise<IssuedRoot> {
    const answer = await this.#connection.call("POST", "/v1/token", new URLSearchParams(request), randomUUID());
    if (!isRecord(answer) || typeof answer.access_token !== "string") throw notHopgate();
    return answer as IssuedRoot;
  }

  async close(): Promise<void> {
    await Promise.all([this.#connection.close(), this.#waiting.close()]);
  }
}
