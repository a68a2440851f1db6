import { AsyncLocalStorage } from "node:async_hooks";
import { resolve } from "node:path";
import type { CallDecision, CallRequest, DecideRequest, Decision, Jwk } from "../../core/api/types.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { Connection, isDecision, type ConnectionOptions } from "./http-decider.js";
import { DecisionUnavailable, refusalOf } from "./errors.js";
import { LocalFiles } from "../guard/local-files.js";
import { refuseUnknownOptions } from "./options.js";
import type { GuardedTask } from "./task.js";
import { callTool, type Denial, type ToolSpec } from "../guard/tool.js";

export interface HopgateOptions extends ConnectionOptions {
  /** The agent that this process is: its name in tokens, and its private key. Tools and the A2A guards need it. */
  agent?: { id: string; key: Jwk };
  /** Makes tools resolve files here, for a service that cannot see them. The client must be an enforcer. */
  filesystemRoots?: string[];
}

/** One agent's link to the service. */
export class Hopgate {
  readonly #connection: Connection;
  readonly #agent: HopgateOptions["agent"];
  readonly #files: LocalFiles | undefined;
  /** One for each instance, so that agents in one process cannot work under each other's tasks. */
  readonly #tasks = new AsyncLocalStorage<GuardedTask>();

  constructor(options: HopgateOptions) {
    this.#connection = new Connection(options);
    this.#agent = options.agent;
    const roots = options.filesystemRoots?.map((root) => resolve(root));
    this.#files = roots && new LocalFiles(roots, this, this.#connection);
  }

  /** The `agent` option. Throws if it was not given. */
  get agent(): { id: string; key: Jwk } {
    if (!this.#agent)
      throw new TypeError("This needs the agent option: new Hopgate({ url, token, agent: { id, key } })");
    return this.#agent;
  }

  /** The task that the calling code runs in, if any. */
  get task(): GuardedTask | undefined {
    return this.#tasks.getStore();
  }

  /** Asks the service. A denial is returned; only `DecisionUnavailable` is thrown. */
  async decide(request: DecideRequest): Promise<Decision> {
    const answer = await this.#connection.call("POST", "/v1/decide", request);
    if (!isDecision(answer)) throw new DecisionUnavailable("The service's answer is not a decision; check url");
    return answer;
  }

  /** Asks the service, and throws a `Refusal` unless it allows. */
  async require(request: DecideRequest): Promise<Decision> {
    const decision = await this.decide(request);
    if (!decision.allow) throw refusalOf(decision.fault, decision.reasons, decision);
    return decision;
  }

  /** Asks whose tasks a call with no chain may touch, and throws a `Refusal` if it may touch none. */
  async requireCall(request: CallRequest): Promise<CallDecision> {
    const answer = await this.#connection.call("POST", "/v1/calls", request);
    if (!isRecord(answer) || !Array.isArray(answer.reasons) || !isStringArray(answer.principals))
      throw new DecisionUnavailable("The service's answer is not a decision; check url");
    const decision = answer as CallDecision;
    if (decision.allow === true) return decision;
    throw refusalOf(decision.reasons[0]?.gate === "holder" ? "AttestationInvalid" : undefined, decision.reasons);
  }

  /** Runs `work`, and all that it starts, under a chain that this agent holds. The A2A guard does this for each task that it receives. */
  run<T>(task: GuardedTask, work: () => T): T {
    refuseUnknownOptions("gate.run", task, ["chain", "id", "context", "narrow", "effective"]);
    return this.#tasks.run(task, work);
  }

  /**
   * Wraps a tool so that `act` is asked before each call. The body gets the arguments as they were judged, with the
   * resource replaced by the list of what to open. A denial is returned, for the model to read, and the body does not run.
   */
  tool<Args extends object, Result, Resource extends keyof Args & string = never>(
    spec: ToolSpec<Resource, keyof Args & string>,
    body: (args: Args) => Result | Promise<Result>,
  ): (args: Omit<Args, Resource> & Record<Resource, string>) => Promise<Result | Denial> {
    return (args) => callTool(this, this.#files, spec, args, body as (args: object) => Result | Promise<Result>);
  }

  /** Closes the connections. An idle client does not keep a process alive, so most programs never need this. */
  close(): Promise<void> {
    return this.#connection.close();
  }
}
