import type { AsyncLocalStorage } from "node:async_hooks";
import { types } from "node:util";
import type { Context, Effective, Narrow } from "../../core/api/types.js";
import type { GuardedTask } from "../client/task.js";
import { readToolSpec } from "../guard/tool-spec.js";
import type { ToolGuard } from "../guard/tool.js";
import type { WrapsTools } from "./types.js";
import { withSignatureOf, wrapTool, type AnyFunction, type Caller } from "./wrap.js";

/** A task of one agent. What is tied to it runs under its chain wherever it is called from. */
export class RunningTask implements GuardedTask {
  declare readonly chain: string[];
  declare readonly id?: string;
  declare readonly context?: Context;
  declare readonly narrow?: Narrow;
  declare readonly effective?: Effective;
  declare readonly traceparent?: string;
  readonly #guard: ToolGuard;
  readonly #current: AsyncLocalStorage<RunningTask>;

  constructor(task: GuardedTask, guard: ToolGuard, current: AsyncLocalStorage<RunningTask>) {
    Object.assign(this, task);
    this.#guard = guard;
    this.#current = current;
  }

  /** As `gate.tool`, for this task alone. A getter, so that spreading a task gives only its data. */
  get tool(): WrapsTools {
    return RunningTask.wrapper(this.#guard, () => this);
  }

  /** Ties a function to this task: the tools that it calls, and the messages that it sends, are this task's. */
  bind<Work extends (...params: never[]) => unknown>(work: Work): Work {
    if (typeof work !== "function") throw new TypeError("task.bind takes a function");
    const body = work as unknown as AnyFunction;
    const caller = this.#asCaller();
    return withSignatureOf(body, function (...params) {
      return caller.call(body, this, params);
    }) as unknown as Work;
  }

  /** Wraps tools that are under whichever task `taskOf` gives at each call. */
  static wrapper(guard: ToolGuard, taskOf: (tool: string) => RunningTask): WrapsTools {
    const wrap = (spec: unknown, body: AnyFunction): AnyFunction => {
      const tool = readToolSpec(spec);
      return wrapTool(guard, tool, body, () => taskOf(tool.name).#asCaller());
    };
    return wrap as WrapsTools;
  }

  #asCaller(): Caller {
    return {
      task: this,
      call: (body, self, params) => {
        const result = this.#current.run(this, () => body.apply(self, params));
        return types.isGeneratorObject(result) ? this.#stepInside(result) : result;
      },
    };
  }

  /** A generator's body runs in the context of whoever asks for its next value. */
  #stepInside(generator: Generator): Generator {
    for (const step of ["next", "return", "throw"] as const) {
      const own = generator[step].bind(generator) as (value: unknown) => IteratorResult<unknown>;
      generator[step] = (value?: unknown) => this.#current.run(this, own, value);
    }
    return generator;
  }
}
