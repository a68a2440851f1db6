import { AsyncLocalStorage } from "node:async_hooks";
import type { Decider } from "../core/api/decider.js";
import { AgentClient, type AgentIdentity } from "./client/agent-client.js";
import type { ConnectionOptions } from "./client/connection.js";
import { HttpDecider } from "./client/http-decider.js";
import { refuseUnknownOptions } from "./client/options.js";
import type { GuardedTask } from "./client/task.js";
import { ToolGuard, type Denial, type ToolSpec } from "./guard/tool.js";

interface AgentOptions {
  /** The agent that this process is. Tools and the A2A guards need it. */
  agent?: AgentIdentity;
  /** Makes tools resolve files here, for a service that cannot see them. The client must be an enforcer. */
  filesystemRoots?: string[];
}

export interface HopgateOptions extends AgentOptions, ConnectionOptions {}

/** One agent's link to the service, which also knows the task that the calling code runs in. */
export class Hopgate extends AgentClient {
  readonly #tools: ToolGuard;
  /** One for each instance, so that agents in one process cannot work under each other's tasks. */
  readonly #tasks = new AsyncLocalStorage<GuardedTask>();

  constructor(options: HopgateOptions | (AgentOptions & { decider: Decider })) {
    super("decider" in options ? options.decider : new HttpDecider(options), options.agent);
    this.#tools = new ToolGuard(this, options.filesystemRoots);
  }

  /** The task that the calling code runs in, if any. */
  get task(): GuardedTask | undefined {
    return this.#tasks.getStore();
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
    return async (args) => {
      const { task } = this;
      if (!task)
        throw new Error(
          `The ${spec.scope} tool was called outside a guarded task; call it from a guarded A2A handler, or inside gate.run()`,
        );
      const call = await this.#tools.judge(task, spec, args);
      return "denied" in call ? call : body(call.args as Args);
    };
  }
}
