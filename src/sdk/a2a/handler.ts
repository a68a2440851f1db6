import type { AgentCard, Message, SendMessageRequest, StreamResponse } from "@a2a-js/sdk";
import { A2AError, ExtensionSupportRequiredError } from "@a2a-js/sdk/errors";
import { STATE_HEADERS_KEY, type A2ARequestHandler, type ServerCallContext } from "@a2a-js/sdk/server";
import type { Narrow } from "../../core/api/types.js";
import { EXTENSION_URI } from "../../core/card/protocol.js";
import { DecisionUnavailable, DelegationUnprovable, Refusal } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import { unreadableMessage, type Admission, type IncomingCall } from "../guard/admission.js";
import type { LastChains } from "../guard/last-chains.js";
import { callClaims, DPOP_HEADER, PROOF_HEADER } from "../guard/protocol.js";
import type { Webhooks } from "../guard/webhooks.js";
import type { Hopgate } from "../hopgate.js";
import { envelopeOf, withoutChains } from "./metadata.js";
import { OwnedTasks, withOwner } from "./owned-tasks.js";
import { signExtendedCard, type Declaration } from "./served-cards.js";
import { toWireError, type Binding } from "./wire.js";

export type Narrowing = Narrow | ((message: Message) => Narrow | undefined | Promise<Narrow | undefined>);

export interface HandlerParts {
  gate: Hopgate;
  inner: A2ARequestHandler;
  admission: Admission;
  webhooks: Webhooks;
  narrow: Narrowing | undefined;
  lastChains: LastChains;
  card: AgentCard;
  declaration: Declaration;
  onRefusal: ((refusal: Refusal) => void) | undefined;
}

interface AdmittedMessage {
  task: GuardedTask;
  call: [SendMessageRequest, ServerCallContext];
  /** To be called with the id of the A2A task, once the agent has given it one. */
  started: (taskId: string) => void;
}

const userOf = ({ user }: ServerCallContext): string | undefined => (user?.isAuthenticated ? user.userName : undefined);

const headerOf = ({ state }: ServerCallContext, name: string): unknown =>
  (state.get(STATE_HEADERS_KEY) as Record<string, unknown> | undefined)?.[name];

function callOf(method: string, params: object, context: ServerCallContext): IncomingCall {
  return {
    method,
    params,
    proof: headerOf(context, PROOF_HEADER),
    dpop: headerOf(context, DPOP_HEADER),
    user: userOf(context),
    authorization: headerOf(context, "authorization"),
  };
}

/** Guards the request handler, not the executor: by the time an executor runs, the message is stored and its webhook set. */
export function guardHandler(
  { gate, inner, admission, webhooks, narrow, lastChains, card, declaration, onRefusal }: HandlerParts,
  binding: Binding,
): A2ARequestHandler {
  const tasks = new OwnedTasks(inner);
  const refuse = (error: unknown): never => {
    // The handler's own word on a request, such as an id that it does not take.
    if (error instanceof A2AError) throw error;
    const refusal =
      error instanceof Refusal ? error : new DecisionUnavailable("The guard failed while deciding", undefined, error);
    onRefusal?.(refusal);
    throw toWireError(refusal, binding);
  };

  const refuseMessage =
    ({ message }: SendMessageRequest, { requestedExtensions }: ServerCallContext) =>
    (error: unknown): never => {
      const knowsExtension = envelopeOf(message) !== undefined || requestedExtensions?.includes(EXTENSION_URI);
      if (knowsExtension || !declaration.required || !(error instanceof DelegationUnprovable)) return refuse(error);
      onRefusal?.(error);
      throw new ExtensionSupportRequiredError(`This agent requires the extension ${EXTENSION_URI}`);
    };

  const admitMessage = async (params: SendMessageRequest, context: ServerCallContext): Promise<AdmittedMessage> => {
    let { configuration } = params;
    const push = configuration?.taskPushNotificationConfig;
    const webhook = push && webhooks.read(push.url);
    if (configuration && webhook)
      configuration = { ...configuration, taskPushNotificationConfig: { ...push, url: webhook.url } };

    if (!params.message) throw unreadableMessage();
    const message = { ...params.message, metadata: withoutChains(params.message.metadata) };
    const { task, owners } = await admission.admitTask({
      envelope: envelopeOf(params.message),
      user: userOf(context),
      authorization: headerOf(context, "authorization"),
      narrow: typeof narrow === "function" ? await narrow(message) : narrow,
      webhook: webhook?.action,
    });
    await tasks.requireIsolation([...new Set([message.taskId, ...message.referenceTaskIds])].filter(Boolean), context);
    const owner = await tasks.ownerOf(message.taskId, owners, context);
    return {
      task,
      call: [
        { ...params, message, configuration, metadata: withoutChains(params.metadata) },
        withOwner(context, owner),
      ],
      started: (taskId) => lastChains.remember(owner, taskId, task),
    };
  };

  async function* streamMessage(
    params: SendMessageRequest,
    context: ServerCallContext,
  ): AsyncGenerator<StreamResponse, void> {
    const { task, call, started } = await admitMessage(params, context).catch(refuseMessage(params, context));
    const stream = gate.run(task, () => inner.sendMessageStream(...call));
    // A handler's stream need not be a generator, whose steps `run` would keep in the task by itself.
    const next = (): ReturnType<typeof stream.next> => gate.run(task, () => stream.next());
    try {
      for (let step = await next(); !step.done; step = await next()) {
        if (step.value.payload?.$case === "task") started(step.value.payload.value.id);
        yield step.value;
      }
    } finally {
      await stream.return();
    }
  }

  const ownerOfCall = async (method: string, params: object, context: ServerCallContext): Promise<string> => {
    const { owners } = await admission.admitCall(callOf(method, params, context));
    const taskId = callClaims(method, params).a2a_task;
    await tasks.requireIsolation([taskId].filter(Boolean), context);
    return tasks.ownerOf(taskId, owners, context);
  };
  const admitCall = async (method: string, params: object, context: ServerCallContext): Promise<ServerCallContext> =>
    withOwner(context, await ownerOfCall(method, params, context));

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

    async sendMessage(params, context) {
      context.addActivatedExtension(EXTENSION_URI);
      const { task, call, started } = await admitMessage(params, context).catch(refuseMessage(params, context));
      const result = await gate.run(task, () => inner.sendMessage(...call));
      if ("id" in result) started(result.id);
      return result;
    },

    sendMessageStream(params, context) {
      // The SDK writes this header before it asks for the first event.
      context.addActivatedExtension(EXTENSION_URI);
      return streamMessage(params, context);
    },

    async *resubscribe(params, context) {
      yield* inner.resubscribe(params, await admitCall("resubscribeTask", params, context).catch(refuse));
    },

    getTask: owned("getTask", inner.getTask.bind(inner)),

    async cancelTask(params, context) {
      const owner = await ownerOfCall("cancelTask", params, context).catch(refuse);
      // Without the task's chain it is still cancelled, and its tools are denied.
      const task = lastChains.recall(owner, params.id) ?? { chain: [] };
      return gate.run(task, () => inner.cancelTask(params, withOwner(context, owner)));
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
      return inner.createTaskPushNotificationConfig({ ...params, url }, owned);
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
