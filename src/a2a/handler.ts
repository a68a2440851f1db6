import { randomUUID } from "node:crypto";
import { ListTasksRequest, type AgentCard, type SendMessageRequest } from "@a2a-js/sdk";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { EXTENSION_URI } from "../endpoint/card-view.js";
import { DecisionUnavailable, Refusal, refusalOf } from "../sdk/errors.js";
import type { Hopgate } from "../sdk/hopgate.js";
import type { GuardedTask } from "../sdk/task.js";
import { withoutChains, type Admission } from "./admission.js";
import { callClaims, toWireError, type Binding } from "./wire.js";

/** The SDK's stores keep each `userName`'s tasks apart, so the owner goes there. */
function withOwner(context: ServerCallContext, owner: string): ServerCallContext {
  const user: unknown = Object.create(context.user ?? { isAuthenticated: false }, { userName: { value: owner } });
  return Object.create(context, {
    user: { value: user },
    addActivatedExtension: { value: context.addActivatedExtension.bind(context) },
  }) as ServerCallContext;
}

export interface Guarding {
  gate: Hopgate;
  inner: A2ARequestHandler;
  admission: Admission;
  card: AgentCard;
  onRefusal: ((refusal: Refusal) => void) | undefined;
}

/** Guards the request handler, not the executor: by the time an executor runs, the message is stored and its webhook set. */
export function guardHandler(
  { gate, inner, admission, card, onRefusal }: Guarding,
  binding: Binding,
): A2ARequestHandler {
  const refuse = (error: unknown): never => {
    const refusal =
      error instanceof Refusal ? error : new DecisionUnavailable("The guard failed while deciding", undefined, error);
    onRefusal?.(refusal);
    throw toWireError(refusal, binding);
  };

  /** A store that ignores the owner would show every sender's tasks to all. A stranger's view of it tells. */
  const requireIsolation = async (taskIds: string[] | "all", context: ServerCallContext): Promise<void> => {
    const stranger = withOwner(context, `nobody:${randomUUID()}`);
    const sees = (id: string): Promise<boolean> =>
      inner.getTask({ id, tenant: context.tenant ?? "", historyLength: 0 }, stranger).then(
        () => true,
        (error: unknown) => !(error instanceof TaskNotFoundError),
      );
    const leaks =
      taskIds === "all"
        ? (await inner.listTasks(ListTasksRequest.fromJSON({ pageSize: 1 }), stranger)).tasks.length > 0
        : (await Promise.all(taskIds.map(sees))).includes(true);
    if (leaks)
      throw refusalOf(undefined, [
        {
          code: "task_store_not_scoped",
          message: "The task store must keep tasks apart by context.user.userName, as the SDK's own stores do",
        },
      ]);
  };

  const admitMessage = async (
    params: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<[GuardedTask, SendMessageRequest, ServerCallContext]> => {
    const { task, owner, message } = await admission.admitMessage(params.message, context);
    await requireIsolation([...new Set([message.taskId, ...message.referenceTaskIds])].filter(Boolean), context);
    context.addActivatedExtension(EXTENSION_URI);
    return [task, { ...params, message, metadata: withoutChains(params.metadata) }, withOwner(context, owner)];
  };

  const admitCall = async (method: string, params: object, context: ServerCallContext): Promise<ServerCallContext> => {
    const owner = await admission.ownerOfCall(method, params, context);
    await requireIsolation(
      method === "listTasks" ? "all" : [callClaims(method, params).a2a_task].filter(Boolean),
      context,
    );
    return withOwner(context, owner);
  };
  const owned =
    <Params extends object, Result>(
      method: string,
      call: (params: Params, context: ServerCallContext) => Promise<Result>,
    ) =>
    async (params: Params, context: ServerCallContext): Promise<Result> =>
      call(params, await admitCall(method, params, context).catch(refuse));

  return {
    getAgentCard: () => Promise.resolve(card),
    getAuthenticatedExtendedAgentCard: (params, context) => inner.getAuthenticatedExtendedAgentCard(params, context),

    async sendMessage(params, context) {
      const [task, ...call] = await admitMessage(params, context).catch(refuse);
      return gate.run(task, () => inner.sendMessage(...call));
    },

    async *sendMessageStream(params, context) {
      const [task, ...call] = await admitMessage(params, context).catch(refuse);
      const stream = gate.run(task, () => inner.sendMessageStream(...call));
      // A generator's body runs in the context of whoever asks for its next value.
      try {
        for (
          let step = await gate.run(task, () => stream.next());
          !step.done;
          step = await gate.run(task, () => stream.next())
        )
          yield step.value;
      } finally {
        await stream.return();
      }
    },

    async *resubscribe(params, context) {
      yield* inner.resubscribe(params, await admitCall("resubscribeTask", params, context).catch(refuse));
    },

    getTask: owned("getTask", inner.getTask.bind(inner)),
    cancelTask: owned("cancelTask", inner.cancelTask.bind(inner)),
    listTasks: owned("listTasks", inner.listTasks.bind(inner)),
    createTaskPushNotificationConfig: owned(
      "createTaskPushNotificationConfig",
      inner.createTaskPushNotificationConfig.bind(inner),
    ),
    getTaskPushNotificationConfig: owned(
      "getTaskPushNotificationConfig",
      inner.getTaskPushNotificationConfig.bind(inner),
    ),
    listTaskPushNotificationConfigs: owned(
      "listTaskPushNotificationConfig",
      inner.listTaskPushNotificationConfigs.bind(inner),
    ),
    deleteTaskPushNotificationConfig: owned(
      "deleteTaskPushNotificationConfig",
      inner.deleteTaskPushNotificationConfig.bind(inner),
    ),
  };
}
