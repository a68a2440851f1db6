import type { Message, StreamResponse, Task, TaskStatus } from "@a2a-js/sdk";

/** What a task, a message and an update all have. */
export interface Item {
  contextId: string;
  metadata: Record<string, unknown> | undefined;
}

export type Revision = (item: Item) => Partial<Item>;

interface Nested extends Item {
  status?: TaskStatus;
  history?: Message[];
}

/** Applies `revision` to an answer and to each message in it. */
export function revised<Answer extends Message | Task | Nested>(answer: Answer, revision: Revision): Answer {
  const { status, history } = answer as Nested;
  return {
    ...answer,
    ...revision(answer),
    ...(status?.message && { status: { ...status, message: revised(status.message, revision) } }),
    ...(history && { history: history.map((message) => revised(message, revision)) }),
  };
}

export function revisedEvent({ payload }: StreamResponse, revision: Revision): StreamResponse {
  return { payload: payload && { $case: payload.$case, value: revised(payload.value, revision) } } as StreamResponse;
}
