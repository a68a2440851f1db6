import { once } from "node:events";
import type { Decider } from "../../core/api/decider.js";
import type {
  CallDecision,
  CallRequest,
  DecideRequest,
  Decision,
  Jwk,
  UsableRequest,
  UsableScopes,
} from "../../core/api/types.js";
import { validTraceparent } from "../../core/api/trace.js";
import { messageOf } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { thumbprintOf } from "../../core/keys/verifying-key.js";
import { DecisionUnavailable, refusalOf } from "./errors.js";
import { refuseUnknownOptions } from "./options.js";
import type { GuardedTask } from "./task.js";

/** Short, so that many waits can take turns on a few connections, and a cancelled one soon ends. */
const LONGEST_POLL_S = 2;

export interface AgentIdentity {
  /** The agent's name in tokens. */
  id: string;
  /** Its private key. */
  key: Jwk;
}

type Traced = Pick<GuardedTask, "traceparent">;

/** One agent asking the service. It has no current task: whoever uses it says which chain each question is about. */
export class AgentClient {
  readonly #decider: Decider;
  readonly #agent: AgentIdentity | undefined;

  constructor(decider: Decider, agent: AgentIdentity | undefined) {
    this.#decider = decider;
    this.#agent = agent;
  }

  /** The `agent` option. Throws if it was not given. */
  get agent(): AgentIdentity {
    if (!this.#agent)
      throw new TypeError("This needs the agent option: new Hopgate({ url, token, agent: { id, key } })");
    return this.#agent;
  }

  /** Asks the service. A denial is returned; only `DecisionUnavailable` is thrown. */
  decide(request: DecideRequest, { traceparent }: Traced = {}): Promise<Decision> {
    return this.#decider.decide(request, validTraceparent(traceparent)).catch(throwUnavailable);
  }

  /** Asks the service, and throws a `Refusal` unless it allows. */
  async require(request: DecideRequest, traced?: Traced): Promise<Decision> {
    const decision = await this.decide(request, traced);
    if (!decision.allow) throw refusalOf(decision.fault, decision.reasons, decision);
    return decision;
  }

  /** The same for a guard, which also goes ahead on a denial that is not enforced, as that of a client on trial. */
  async enforce(request: DecideRequest, traced?: Traced): Promise<Decision> {
    const decision = await this.decide(request, traced);
    if (!decision.allow && decision.enforced !== false) throw refusalOf(decision.fault, decision.reasons, decision);
    return decision;
  }

  /** Asks whose tasks a call with no chain may touch, and throws a `Refusal` if it may touch none. */
  async requireCall(request: CallRequest): Promise<CallDecision> {
    const decision = await this.#decider.checkCall(request).catch(throwUnavailable);
    if (decision.allow) return decision;
    throw refusalOf(decision.reasons[0]?.gate === "holder" ? "AttestationInvalid" : undefined, decision.reasons);
  }

  /** Asks which of some scopes a chain could use now, and throws a `Refusal` if the chain itself is refused. */
  async requireUsable(request: UsableRequest): Promise<UsableScopes> {
    const answer = await this.#decider.usable(request).catch(throwUnavailable);
    if (answer.reasons.length > 0) throw refusalOf(answer.fault, answer.reasons);
    return answer;
  }

  /** Exchanges a person's ID token or JWT access token for a chain of this agent's. `scopes` can only narrow. */
  async login(token: string, options: { scopes?: string[] } = {}): Promise<string[]> {
    refuseUnknownOptions("gate.login", options, ["scopes"]);
    const { scopes } = options;
    if (scopes?.some((scope) => scope.includes(" ")))
      throw new TypeError("a scope that is asked for cannot hold a space");
    const { id, key } = this.agent;
    const exchanged = this.#decider.exchange({
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      subject_token: token,
      audience: id,
      dpop_jkt: thumbprintOf(key),
      ...(scopes && { scope: scopes.join(" ") }),
    });
    const { access_token: root } = await exchanged.catch((error: unknown) => {
      if (!isRecord(error) || error.status !== 400) throwUnavailable(error);
      throw refusalOf("AttestationInvalid", [{ code: "login_refused", message: messageOf(error) }]);
    });
    return [root];
  }

  /** Resolves true once a person has answered, and false after `waitMs` or when `signal` aborts. */
  async awaitApproval(id: string, waitMs: number, signal?: AbortSignal): Promise<boolean> {
    const deadline = performance.now() + waitMs;
    const done = new AbortController();
    const cancelled = signal
      ? once(signal, "abort", { signal: done.signal }).then(
          () => undefined,
          () => undefined,
        )
      : undefined;
    try {
      for (let leftMs = waitMs; leftMs > 0 && !signal?.aborted; leftMs = deadline - performance.now()) {
        const asked = this.#decider.approval(id, Math.min(leftMs / 1000, LONGEST_POLL_S)).catch(throwUnavailable);
        const approval = await (cancelled ? Promise.race([asked, cancelled]) : asked);
        if (approval && approval.status !== "pending") return approval.status !== "expired" && !signal?.aborted;
      }
      return false;
    } finally {
      done.abort();
    }
  }

  /** For an enforcer that has the files: the positions of the actions that it may read directories for. */
  preflight(request: DecideRequest): Promise<readonly number[]> {
    return this.#decider.preflight(request).catch(throwUnavailable);
  }

  /** Closes the connections. An idle client does not keep a process alive, so most programs never need this. */
  close(): Promise<void> {
    return this.#decider.close();
  }
}

function throwUnavailable(error: unknown): never {
  if (error instanceof DecisionUnavailable) throw error;
  const status = isRecord(error) && typeof error.status === "number" ? error.status : undefined;
  throw new DecisionUnavailable(`hopgate gave no decision: ${messageOf(error)}`, status, error);
}
