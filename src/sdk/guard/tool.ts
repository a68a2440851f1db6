import { isDeepStrictEqual } from "node:util";
import type { DecideRequest, UsableRequest } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import { actionForm } from "../../core/grant/scope.js";
import type { AgentClient } from "../client/agent-client.js";
import { DecisionUnavailable, Refusal, refusalOf } from "../client/errors.js";
import { actRequest, type GuardedTask } from "../client/task.js";
import { toDenial, type Denial } from "./denial.js";
import { LocalFiles } from "./local-files.js";
import { snapshotOf } from "./snapshot.js";
import { toolCallOf, type ToolCall } from "./tool-actions.js";
import type { Tool } from "./tool-spec.js";

/** An allowed call, with the arguments that the tool must be given. */
export interface AllowedCall {
  args: Record<string, unknown>;
}

/** As an AbortController is. Making its signal takes longer than the rest of a guard's work, so only a wait reads it. */
export interface Cancellation {
  readonly signal: AbortSignal | undefined;
}

/** Asks about a call whose arguments are already fixed. `cancel` ends a wait for approval. */
export type Judgement = (cancel?: Cancellation) => Promise<AllowedCall | Denial>;

export interface ToolGuardOptions {
  /** The agent that runs a task's tools. */
  audienceOf: (task: GuardedTask) => string;
  /** Gets the whole of each refusal, of which the model is told a part. */
  onRefusal: (refusal: Refusal, tool: string) => void;
  filesystemRoots?: readonly string[];
  /** How long a call that needs approval waits for it. Without this it is denied at once. */
  approvalWaitMs?: number;
}

/** Judges tool calls. It runs no tool, and is told which task each call is for. */
export class ToolGuard {
  readonly #files: LocalFiles | undefined;

  constructor(
    private readonly client: AgentClient,
    private readonly options: ToolGuardOptions,
  ) {
    this.#files = options.filesystemRoots && new LocalFiles(options.filesystemRoots, client);
  }

  /** Copies the arguments now, so that the tool gets what was judged even if the caller's object changes meanwhile. */
  prepare(task: GuardedTask, tool: Tool, given: object): Judgement {
    const entries = Object.entries(given);
    const omitted = entries.filter(([name]) => tool.omit.includes(name));
    const shown = Object.fromEntries(entries.filter(([name]) => !tool.omit.includes(name)));
    try {
      const { copy, json } = snapshotOf(shown, ["args"]);
      const names = omitted.map(([name]) => name);
      const call = toolCallOf(tool, json as Record<string, unknown>, names);
      return (cancel) => this.#judge(task, tool, call, { ...Object.fromEntries(omitted), ...(copy as object) }, cancel);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return () => Promise.resolve(this.#denyHere(tool, "unresolvable", error.message));
    }
  }

  /** For a call that may be for any of several tasks. They are asked in turn, so that none pays after one has refused. */
  async judgeUnderEach(
    tasks: readonly GuardedTask[],
    tool: Tool,
    given: object,
    cancel?: Cancellation,
  ): Promise<AllowedCall | Denial> {
    let allowed: AllowedCall | undefined;
    for (const task of tasks) {
      const call = await this.prepare(task, tool, given)(cancel);
      if ("denied" in call) return call;
      if (allowed && !isDeepStrictEqual(call.args, allowed.args))
        return this.#denyHere(tool, "unresolvable", "What it would open changed while it was judged");
      allowed = call;
    }
    return allowed ?? this.#denyHere(tool, "no_task", "No task is running");
  }

  /** Those of `scopes` that the task could use now, on some resource. It spends nothing. Throws if the chain is refused. */
  async usable(task: GuardedTask, scopes: string[]): Promise<string[]> {
    return (await this.client.requireUsable({ ...this.#aboutChain(task), scopes })).usable;
  }

  /** The same for private addresses, each of which needs a grant of its own. */
  async reachable(task: GuardedTask, addresses: string[]): Promise<string[]> {
    return (
      (await this.client.requireUsable({ ...this.#aboutChain(task), scopes: ["net:egress"], addresses })).addresses ??
      []
    );
  }

  /** Throws if the chain has expired or been revoked since it was admitted. It spends nothing. */
  async requireInForce(task: GuardedTask): Promise<void> {
    await this.usable(task, ["task:delegate"]);
  }

  /** Anything but a refusal is thrown again. */
  deny(tool: string, error: unknown): Denial {
    if (!(error instanceof Refusal)) throw error;
    this.options.onRefusal(error, tool);
    return toDenial(tool, error);
  }

  #denyHere({ name }: Tool, code: string, message: string): Denial {
    return this.deny(name, refusalOf(undefined, [{ code, gate: "scope", message }]));
  }

  #aboutChain(task: GuardedTask): Omit<UsableRequest, "scopes"> {
    const { chain, context, narrow } = task;
    return { chain: [...chain], audience: this.options.audienceOf(task), context, narrow };
  }

  async #judge(
    task: GuardedTask,
    tool: Tool,
    call: ToolCall,
    args: object,
    cancel?: Cancellation,
  ): Promise<AllowedCall | Denial> {
    try {
      const request = actRequest(this.options.audienceOf(task), task, call.actions);
      const ask = (): Promise<string[][] | undefined> => this.#enforce(request, task);
      const resolved = await ask().catch(async (error: unknown) => {
        await this.#requireAnswer(error, cancel);
        return ask();
      });
      return { args: { ...args, ...(resolved && call.toOpen(resolved, task.context)) } };
    } catch (error) {
      return this.deny(tool.name, error);
    }
  }

  /** Resolves once a person has answered. Any other refusal, or no answer, is thrown again. */
  async #requireAnswer(error: unknown, cancel?: Cancellation): Promise<void> {
    const id = error instanceof Refusal ? error.decision?.approval?.id : undefined;
    const { approvalWaitMs = 0 } = this.options;
    if (id === undefined || !(await this.client.awaitApproval(id, approvalWaitMs, cancel?.signal))) throw error;
  }

  /** What each action may open. Undefined for a denial that is not enforced, on which the arguments stay as given. */
  async #enforce(request: DecideRequest, task: GuardedTask): Promise<string[][] | undefined> {
    if (this.#files && request.task.actions.some(({ scope }) => actionForm(scope) === "file"))
      return this.#files.admit(request, task);
    const { allow, resolved } = await this.client.enforce(request, task);
    if (allow && !resolved) throw new DecisionUnavailable("The service's answer does not say what to open; check url");
    return allow ? resolved : undefined;
  }
}
