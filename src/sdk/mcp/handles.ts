import { LRUCache } from "lru-cache";
import { isRecord } from "../../core/base/json.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { jcs } from "../../core/keys/jcs.js";
import type { GuardedTask } from "../client/task.js";
import type { Tool } from "../guard/tool-spec.js";
import type { Members } from "./messages.js";

/** A chain may be renewed while a server's task runs, so the owner is whom the chain is for, and in what context. */
function ownerOf({ chain, context }: GuardedTask): string {
  const { iss, sub } = parseWithoutVerifying(chain.slice(0, 1)).root;
  return jcs([iss, sub, context ?? {}]);
}

/** The ids with which a server answers a call that goes on in the background. Only that call's maker may use one. */
export class TaskHandles {
  readonly #handles = new LRUCache<string, { owners: string[]; tool: Tool }>({ max: 10_000 });

  remember(tasks: GuardedTask[], tool: Tool, result: Members): void {
    const started = result.resultType === "task" ? result : result.task;
    if (isRecord(started) && typeof started.taskId === "string")
      this.#handles.set(started.taskId, { owners: tasks.map(ownerOf), tool });
  }

  /** The tool that started it, if each of these tasks allowed that. */
  toolOf(tasks: GuardedTask[], id: unknown): Tool | undefined {
    const handle = typeof id === "string" ? this.#handles.get(id) : undefined;
    return handle && tasks.every((task) => handle.owners.includes(ownerOf(task))) ? handle.tool : undefined;
  }
}
