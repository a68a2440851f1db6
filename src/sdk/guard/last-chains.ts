import { LRUCache } from "lru-cache";
import type { GuardedTask } from "../client/task.js";

/** The authority of each task's last message, for the calls about that task that bring no chain. */
export class LastChains {
  readonly #tasks = new LRUCache<string, GuardedTask>({
    maxSize: 16 << 20,
    sizeCalculation: ({ chain }, key) => 2 * chain.reduce((sum, token) => sum + token.length, key.length) + 500,
  });

  remember(owner: string, taskId: string, task: GuardedTask): void {
    this.#tasks.set(`${owner} ${taskId}`, task);
  }

  forget(owner: string, taskId: string): void {
    this.#tasks.delete(`${owner} ${taskId}`);
  }

  /** Undefined if another process received that message, or this one has had many since. */
  recall(owner: string, taskId: string): GuardedTask | undefined {
    return this.#tasks.get(`${owner} ${taskId}`);
  }
}
