import type { Decider } from "../../core/api/decider.js";
import type { CallDecision, CallRequest, DecideRequest, Decision } from "../../core/api/types.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { Connection, type ConnectionOptions } from "./connection.js";
import { DecisionUnavailable } from "./errors.js";

export function isDecision(answer: unknown): answer is Decision {
  return (
    isRecord(answer) &&
    typeof answer.allow === "boolean" &&
    typeof answer.decision_id === "string" &&
    Array.isArray(answer.reasons)
  );
}

const notHopgate = (): Error => new DecisionUnavailable("The service's answer is not a decision; check url");

export class HttpDecider implements Decider {
  readonly #connection: Connection;

  constructor(options: ConnectionOptions) {
    this.#connection = new Connection(options);
  }

  async decide(request: DecideRequest): Promise<Decision> {
    const answer = await this.#connection.call("POST", "/v1/decide", request);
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
    const answer = await this.#connection.call("POST", "/v1/preflight", request);
    if (!isRecord(answer) || !Array.isArray(answer.walkable)) throw notHopgate();
    return answer.walkable as number[];
  }

  close(): Promise<void> {
    return this.#connection.close();
  }
}
