import type { AgentCard } from "@a2a-js/sdk";
import { A2AError } from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { EXTENSION_URI } from "../../core/card/protocol.js";
import { DecisionUnavailable, Refusal } from "../client/errors.js";
import { callClaims } from "../guard/protocol.js";
import { callOf } from "./call-context.js";
import { IncomingMessages, type GuardParts } from "./incoming-messages.js";
import { withOwner } from "./owned-tasks.js";
import { signExtendedCard } from "./served-cards.js";
import { toWireError, type Binding } from "./wire.js";

/** Guards the request handler, not the executor: by the time an executor runs, the message is stored and its webhook set. */
export function guardHandler(parts: GuardParts, card: AgentCard, binding: Binding): A2ARequestHandler {
  const { gate, inner, tasks, admission, webhooks, lastChains, declaration, onRefusal } = parts;
  const refuse = (error: unknown): never => {
    // The handler's own word on a request, such as an id that it does not take.
    if (error instanceof A2AError) throw error;
    const refusal =
      error instanceof Refusal ? error : new DecisionUnavailable("The guard failed while deciding", undefined, error);
    onRefusal?.(refusal);
    throw toWireError(refusal, binding);
  };

  const messages = new IncomingMessages(parts, refuse);

  const ownerOfCall = async (method: string, params: object, context: ServerCallContext): Promise<string> => {
    const { owners } = await admission.admitCall(callOf(method, params, context));
    const taskId = callClaims(method, params).a2a_task;
    await tasks.requireIsolation([taskId].filter(Boolean), context);
    return tasks.ownerOf(taskId, owners, context);
  };
  const admitCall = async (method: string, params: object, context: ServerCallContext): Promise<ServerCallContext> =>
    withOwner(context, await ownerOfCall(method, params, context));

  /** Without the task's chain the work is still done, and its tools are denied. */
  const underLastChain = <T>(owner: string, taskId: string, work: () => T): T =>
    gate.run(lastChains.recall(owner, taskId) ?? { chain: [] }, work);

  const owned =
    <Params extends object, Result>(
      method: string,
      call: (params: Params, context: ServerCallContext) => Promise<Result>,
    ) =>
    async (params: Params, context: ServerCallContext): Promise<Result> =>
      call(params, await admitCall(method, params, context).catch(refuse));

  return {
    getAgentCard: () => Promise.resolve(card),
    getAuthenticatedExtendedAgentCard: async (params, context) =>
      signExtendedCard(
        await inner.getAuthenticatedExtendedAgentCard(params, context),
        context.requestedVersion,
        declaration,
      ),

    sendMessage(params, context) {
      context.addActivatedExtension(EXTENSION_URI);
      return messages.send(params, context);
    },

    sendMessageStream(params, context) {
      // The SDK writes this header before it asks for the first event.
      context.addActivatedExtension(EXTENSION_URI);
      return messages.stream(params, context);
    },

    async *resubscribe(params, context) {
      yield* inner.resubscribe(params, await admitCall("resubscribeTask", params, context).catch(refuse));
    },

    getTask: owned("getTask", inner.getTask.bind(inner)),

    async cancelTask(params, context) {
      const owner = await ownerOfCall("cancelTask", params, context).catch(refuse);
      return underLastChain(owner, params.id, () => inner.cancelTask(params, withOwner(context, owner)));
    },

    async listTasks(params, context) {
      const { listed } = await admission.admitCall(callOf("listTasks", params, context)).catch(refuse);
      await tasks.requireIsolation("all", context).catch(refuse);
      return tasks.list(params, listed, context);
    },

    async createTaskPushNotificationConfig(params, context) {
      const owner = await ownerOfCall("createTaskPushNotificationConfig", params, context).catch(refuse);
      const owned = withOwner(context, owner);
      // Someone else's task is not found, whatever the URL.
      await inner.getTask({ id: params.taskId, tenant: params.tenant, historyLength: 0 }, owned);
      const url = await webhooks.admitLater(lastChains.recall(owner, params.taskId), params.url).catch(refuse);
      return underLastChain(owner, params.taskId, () =>
        inner.createTaskPushNotificationConfig({ ...params, url }, owned),
      );
    },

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
