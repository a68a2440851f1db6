import type { Task } from "@a2a-js/sdk";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";
import { now } from "../../core/base/time.js";
import { isWorking } from "../../sdk/a2a/progress.js";
import { expiryOf } from "../../sdk/guard/renewable-tasks.js";
import type { Run } from "../tasks/running-tasks.js";

const FIRST_PAUSE_MS = 50;
const USUAL_PAUSE_MS = 1000;
/** With many such tasks each is asked about less often, so that the agent gets a hundred questions a second at most. */
const PAUSE_PER_TASK_MS = 10;

/** Ends the runs of tasks that go on after their answer, once the agent says that they have stopped working. */
export class BackgroundTasks {
  readonly #runs = new Map<string, Set<Run>>();

  watch(taskId: string, run: Run, ask: () => Promise<Task>): void {
    const runs = this.#runs.get(taskId) ?? new Set();
    this.#runs.set(taskId, runs.add(run));
    let timer: NodeJS.Timeout;
    const poll = async (pauseMs: number): Promise<void> => {
      try {
        this.note(await ask());
      } catch (error) {
        // An agent that cannot be asked may still be working, so the run lasts for as long as its token.
        if (error instanceof TaskNotFoundError || now() >= expiryOf(run.task.chain)) run.end();
      }
      if (!run.isOver) schedule(Math.min(2 * pauseMs, USUAL_PAUSE_MS));
    };
    const schedule = (pauseMs: number): void => {
      timer = setTimeout(() => void poll(pauseMs), Math.max(pauseMs, PAUSE_PER_TASK_MS * this.#runs.size));
    };
    schedule(FIRST_PAUSE_MS);
    run.onEnd(() => {
      clearTimeout(timer);
      runs.delete(run);
      if (runs.size === 0) this.#runs.delete(taskId);
    });
  }

  /** Whatever the agent says of a task counts, whoever asked. */
  note({ id, status }: Task): void {
    if (!isWorking(status)) for (const run of this.#runs.get(id) ?? []) run.end();
  }
}
