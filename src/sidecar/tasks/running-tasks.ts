import { randomBytes } from "node:crypto";
import { Unavailable } from "../../core/base/errors.js";
import { refusalOf, type Refusal } from "../../sdk/client/errors.js";
import type { RunningTask } from "../../sdk/tools/running-task.js";

const MAX_WAITING = 1000;

export const noTask = (message: string): Refusal => refusalOf(undefined, [{ code: "no_task", gate: "scope", message }]);

/** One message's work, from when it is given to the agent until the agent has stopped working on it. */
export class Run {
  readonly handle = randomBytes(16).toString("hex");
  #isOver = false;
  readonly #listeners = new Set<() => void>();

  constructor(readonly task: RunningTask) {}

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Returns what takes the listener back. */
  onEnd(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  end(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    for (const listener of this.#listeners) listener();
  }
}

interface Waiter {
  start(): void;
  fail(error: Error): void;
}

/** What the agent is working on now, which is all that its outbound calls can be for. */
export class RunningTasks {
  readonly #runs = new Map<string, Run>();
  readonly #queue = new Set<Waiter>();
  #isStopping = false;
  #started = 0;

  constructor(private readonly max: number) {}

  get running(): number {
    return this.#runs.size;
  }

  get waiting(): number {
    return this.#queue.size;
  }

  /** How many have ever started, so that a tunnel can tell at once that none has since it looked. */
  get started(): number {
    return this.#started;
  }

  /** Undefined if there is no room. */
  start(task: RunningTask): Run | undefined {
    if (this.#isStopping) throw new Unavailable("The agent is stopping; try again shortly");
    return this.#runs.size < this.max ? this.#add(task) : undefined;
  }

  /** Waits for room, behind those that came before. */
  enqueue(task: RunningTask, senderLeft: AbortSignal): Promise<Run> {
    if (this.#queue.size >= MAX_WAITING)
      throw new Unavailable("The agent has too many tasks waiting; try again shortly");
    senderLeft.throwIfAborted();
    return new Promise((resolve, reject) => {
      const waiter = { start: () => resolve(this.#add(task)), fail: reject };
      this.#queue.add(waiter);
      senderLeft.addEventListener("abort", () => {
        if (this.#queue.delete(waiter)) reject(new Unavailable("The sender has left"));
      });
    });
  }

  /** The task that `handles` name, or with no handle every running task. Throws a `Refusal` for any other handle. */
  behind(handles: readonly string[]): Run[] {
    if (handles.length === 0) return [...this.#runs.values()];
    const run = handles.length === 1 ? this.#runs.get(handles[0] as string) : undefined;
    if (!run) throw noTask("The hopgate-task in its baggage is not one handle of a running task");
    return [run];
  }

  /** Takes no more. Those that are running go on. */
  stop(): void {
    this.#isStopping = true;
    for (const waiter of this.#queue) waiter.fail(new Unavailable("The agent is stopping; try again shortly"));
    this.#queue.clear();
  }

  #add(task: RunningTask): Run {
    const run = new Run(task);
    this.#runs.set(run.handle, run);
    this.#started++;
    run.onEnd(() => {
      this.#runs.delete(run.handle);
      const [next] = this.#queue;
      if (next && this.#queue.delete(next)) next.start();
    });
    return run;
  }
}
