import { AsyncLocalStorage } from "node:async_hooks";
import type { Decider } from "../core/api/decider.js";
import { AgentClient, type AgentIdentity } from "./client/agent-client.js";
import type { ConnectionOptions } from "./client/connection.js";
import type { Refusal } from "./client/errors.js";
import { HttpDecider } from "./client/http-decider.js";
import { refuseUnknownOptions } from "./client/options.js";
import type { GuardedTask } from "./client/task.js";
import { ToolGuard } from "./guard/tool.js";
import { RunningTask } from "./tools/running-task.js";
import type { WrapsTools } from "./tools/types.js";
import { warnDeveloper } from "./tools/warn.js";

interface AgentOptions {
  /** The agent that this process is. Tools and the A2A guards need it. */
  agent?: AgentIdentity;
  /** Makes tools resolve files here, for a service that cannot see them. The client must be an enforcer. */
  filesystemRoots?: string[];
  /** How long a tool call that needs approval waits for a person. Without this it is denied at once. */
  approvalWaitMs?: number;
  /** Gets the whole of each tool's refusal. Without it, what the model is not told is a process warning. */
  onToolRefusal?: (refusal: Refusal, tool: string) => void;
}

export interface HopgateOptions extends AgentOptions, ConnectionOptions {}

/** One agent's link to the service, which also knows the task that the calling code runs in. */
export class Hopgate extends AgentClient {
  /** Judges calls for `tool` and for the MCP guard. */
  readonly toolGuard: ToolGuard;
  /** Wraps a tool that is under the task in which each call is made. Where tasks share a queue, use `gate.task.tool`. */
  readonly tool: WrapsTools;
  /** One for each instance, so that agents in one process cannot work under each other's tasks. */
  readonly #tasks = new AsyncLocalStorage<RunningTask>();

  constructor(options: HopgateOptions | (AgentOptions & { decider: Decider })) {
    super("decider" in options ? options.decider : new HttpDecider(options), options.agent);
    const { filesystemRoots, approvalWaitMs, onToolRefusal: onRefusal = warnDeveloper } = options;
    this.toolGuard = new ToolGuard(this, {
      audienceOf: () => this.agent.id,
      filesystemRoots,
      approvalWaitMs,
      onRefusal,
    });
    this.tool = RunningTask.wrapper(this.toolGuard, (tool) => {
      if (this.task) return this.task;
      throw new Error(
        `The ${tool} tool was called outside a guarded task; call it from a guarded A2A handler, or inside gate.run()`,
      );
    });
  }

  /** The task that the calling code runs in, if any. Read it where the task starts, before any queue or pool. */
  get task(): RunningTask | undefined {
    return this.#tasks.getStore();
  }

  /** Runs `work`, and all that it starts, under a chain that this agent holds. The A2A guard does this for each task that it receives. */
  run<T>(task: GuardedTask, work: () => T): T {
    refuseUnknownOptions("gate.run", task, ["chain", "id", "context", "narrow", "effective", "traceparent"]);
    return new RunningTask(task, this.toolGuard, this.#tasks).bind(work)();
  }
}
