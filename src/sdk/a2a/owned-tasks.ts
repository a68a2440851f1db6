import { randomUUID } from "node:crypto";
import { ListTasksRequest, type ListTasksResponse, type Task } from "@a2a-js/sdk";
import { RequestMalformedError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { fromBase64url, toBase64url } from "../../core/base/encoding.js";
import { refusalOf } from "../client/errors.js";
import { overlay } from "../client/overlay.js";

const DEFAULT_PAGE_SIZE = 50;

/** The SDK's stores keep each `userName`'s tasks apart, so the owner goes there. */
export function withOwner(context: ServerCallContext, owner: string): ServerCallContext {
  return overlay(context, { user: overlay(context.user ?? { isAuthenticated: false }, { userName: owner }) });
}

const stranger = (): string => `nobody:${randomUUID()}`;

/** A2A lists the most recently updated task first. */
const rankOf = ({ status, id }: Task): string => `${status?.timestamp ?? ""} ${id}`;

/** Looks into the agent's task store through its request handler, as one owner at a time. */
export class OwnedTasks {
  constructor(private readonly inner: A2ARequestHandler) {}

  /** A store that ignores the owner would show every sender's tasks to all. A stranger's view of it tells. */
  async requireIsolation(taskIds: string[] | "all", context: ServerCallContext): Promise<void> {
    const leaks =
      taskIds === "all"
        ? (await this.inner.listTasks(ListTasksRequest.fromJSON({ pageSize: 1 }), withOwner(context, stranger()))).tasks
            .length > 0
        : (await Promise.all(taskIds.map((id) => this.#has(stranger(), id, context)))).includes(true);
    if (leaks)
      throw refusalOf(undefined, [
        {
          code: "task_store_not_scoped",
          message: "The task store must keep tasks apart by context.user.userName, as the SDK's own stores do",
        },
      ]);
  }

  /** The one of `owners` that has the task. If none has, the handler will say that it is not found. */
  async ownerOf(taskId: string, owners: string[], context: ServerCallContext): Promise<string> {
    if (taskId !== "" && owners.length > 1) {
      for (const owner of owners) if (await this.#has(owner, taskId, context)) return owner;
    }
    return owners[0] ?? stranger();
  }

  /** One page of the tasks of all `owners`. Its token is a task's rank, which holds whoever the owners are by then. */
  async list(params: ListTasksRequest, owners: string[], context: ServerCallContext): Promise<ListTasksResponse> {
    const after = params.pageToken ? fromBase64url(params.pageToken)?.toString() : undefined;
    if (params.pageToken && !after?.includes(" "))
      throw new RequestMalformedError("pageToken is not that of an earlier page");
    const pageSize = params.pageSize ?? DEFAULT_PAGE_SIZE;
    const found: Task[] = [];
    let totalSize = 0;
    for (const owner of owners.length > 0 ? owners : [stranger()]) {
      const own: Task[] = [];
      let page: ListTasksResponse | undefined;
      do {
        page = await this.inner.listTasks(
          { ...params, pageToken: page?.nextPageToken ?? "" },
          withOwner(context, owner),
        );
        own.push(...page.tasks.filter((task) => after === undefined || rankOf(task) < after));
      } while (page.nextPageToken && own.length <= pageSize);
      totalSize += page.totalSize;
      found.push(...own);
    }
    const tasks = found.sort((a, b) => (rankOf(a) < rankOf(b) ? 1 : -1)).slice(0, pageSize);
    const nextPageToken = found.length > pageSize ? toBase64url(rankOf(tasks.at(-1) as Task)) : "";
    return { tasks, nextPageToken, pageSize, totalSize };
  }

  #has(owner: string, id: string, context: ServerCallContext): Promise<boolean> {
    return this.inner.getTask({ id, tenant: context.tenant ?? "", historyLength: 0 }, withOwner(context, owner)).then(
      () => true,
      (error: unknown) => {
        if (error instanceof TaskNotFoundError) return false;
        throw error;
      },
    );
  }
}
