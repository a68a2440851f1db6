import { TaskState, type Message, type StreamResponse, type Task, type TaskStatus } from "@a2a-js/sdk";

export const isWorking = (status: TaskStatus | undefined): boolean =>
  status?.state === TaskState.TASK_STATE_SUBMITTED || status?.state === TaskState.TASK_STATE_WORKING;

const FINAL_STATES = [
  TaskState.TASK_STATE_COMPLETED,
  TaskState.TASK_STATE_FAILED,
  TaskState.TASK_STATE_CANCELED,
  TaskState.TASK_STATE_REJECTED,
];

/** What the answers to one message have said of its task so far. */
export class Progress {
  taskId = "";
  contextId = "";
  #status: TaskStatus | undefined;

  /** It has begun, and has neither ended nor stopped for its sender. */
  get isWorking(): boolean {
    return this.taskId !== "" && isWorking(this.#status);
  }

  get hasEnded(): boolean {
    return this.#status !== undefined && FINAL_STATES.includes(this.#status.state);
  }

  noteResult(result: Message | Task): void {
    this.note({
      payload: "messageId" in result ? { $case: "message", value: result } : { $case: "task", value: result },
    });
  }

  note({ payload }: StreamResponse): void {
    if (!payload) return;
    this.taskId ||= payload.$case === "task" ? payload.value.id : payload.value.taskId;
    this.contextId ||= payload.value.contextId;
    if (payload.$case === "task" || payload.$case === "statusUpdate") this.#status = payload.value.status;
  }
}
