import type { Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ExtensionSupportRequiredError } from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import type { Narrow } from "../../core/api/types.js";
import { EXTENSION_URI } from "../../core/card/protocol.js";
import { DelegationUnprovable, type Refusal } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import { unreadableMessage, type Admission } from "../guard/admission.js";
import type { LastChains } from "../guard/last-chains.js";
import type { RenewableTasks } from "../guard/renewable-tasks.js";
import type { Webhooks } from "../guard/webhooks.js";
import type { Hopgate } from "../hopgate.js";
import { headersOf, userOf } from "./call-context.js";
import { envelopeOf, renewalIn, renewalMessage, withoutChains } from "./metadata.js";
import { withOwner, type OwnedTasks } from "./owned-tasks.js";
import { isWorking, Progress } from "./progress.js";
import type { Declaration } from "./served-cards.js";

export type Narrowing = Narrow | ((message: Message) => Narrow | undefined | Promise<Narrow | undefined>);

/** What the handlers of one guard's bindings share. */
export interface GuardParts {
  gate: Hopgate;
  inner: A2ARequestHandler;
  tasks: OwnedTasks;
  admission: Admission;
  webhooks: Webhooks;
  hasWebhooks: boolean;
  lastChains: LastChains;
  renewable: RenewableTasks;
  narrow: Narrowing | undefined;
  declaration: Declaration;
  onRefusal: ((refusal: Refusal) => void) | undefined;
}

interface AdmittedMessage {
  task: GuardedTask;
  owner: string;
  /** As the agent gets them. */
  params: SendMessageRequest;
  context: ServerCallContext;
}

/** Admits messages, and runs the agent under their chains. `refuse` throws a failure as this binding has it. */
export class IncomingMessages {
  constructor(
    private readonly parts: GuardParts,
    private readonly refuse: (error: unknown) => never,
  ) {}

  async send(params: SendMessageRequest, context: ServerCallContext): Promise<Message | Task> {
    const { gate, inner, renewable } = this.parts;
    const renewal = renewalIn(params.message);
    if (renewal !== undefined)
      return renewalMessage("ROLE_AGENT", await renewable.renew(renewal, userOf(context)).catch(this.refuse));
    const admitted = await this.#admit(params, context).catch((error) => this.#refuseMessage(error, params, context));
    const answered = renewable.add(admitted.task);
    const progress = new Progress();
    try {
      const result = await gate.run(admitted.task, () => inner.sendMessage(admitted.params, admitted.context));
      progress.noteResult(result);
      this.#remember(admitted, progress);
      return result;
    } finally {
      answered(this.#backgroundCheck(admitted, progress));
    }
  }

  async *stream(params: SendMessageRequest, context: ServerCallContext): AsyncGenerator<StreamResponse, void> {
    const { gate, inner, renewable } = this.parts;
    const admitted = await this.#admit(params, context).catch((error) => this.#refuseMessage(error, params, context));
    const stream = gate.run(admitted.task, () => inner.sendMessageStream(admitted.params, admitted.context));
    // A handler's stream need not be a generator, whose steps `run` would keep in the task by itself.
    const next = (): ReturnType<typeof stream.next> => gate.run(admitted.task, () => stream.next());
    const answered = renewable.add(admitted.task);
    const progress = new Progress();
    try {
      for (let step = await next(); !step.done; step = await next()) {
        const isFirst = progress.taskId === "";
        progress.note(step.value);
        if (isFirst || progress.hasEnded) this.#remember(admitted, progress);
        yield step.value;
      }
    } finally {
      answered(this.#backgroundCheck(admitted, progress));
      await stream.return();
    }
  }

  async #admit(params: SendMessageRequest, context: ServerCallContext): Promise<AdmittedMessage> {
    const { admission, webhooks, tasks, narrow } = this.parts;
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
      authorization: headersOf(context).authorization,
      traceparent: headersOf(context).traceparent,
      narrow: typeof narrow === "function" ? await narrow(message) : narrow,
      webhook: webhook?.action,
    });
    await tasks.requireIsolation([...new Set([message.taskId, ...message.referenceTaskIds])].filter(Boolean), context);
    const owner = await tasks.ownerOf(message.taskId, owners, context);
    return {
      task,
      owner,
      params: { ...params, message, configuration, metadata: withoutChains(params.metadata) },
      context: withOwner(context, owner),
    };
  }

  /** A client that has not heard of the extension is told of it, in A2A's own terms. */
  #refuseMessage(error: unknown, { message }: SendMessageRequest, { requestedExtensions }: ServerCallContext): never {
    const { declaration, onRefusal } = this.parts;
    const knowsExtension = envelopeOf(message) !== undefined || requestedExtensions?.includes(EXTENSION_URI);
    if (knowsExtension || !declaration.required || !(error instanceof DelegationUnprovable)) return this.refuse(error);
    onRefusal?.(error);
    throw new ExtensionSupportRequiredError(`This agent requires the extension ${EXTENSION_URI}`);
  }

  /** A task that has ended cannot be cancelled, so its chain is needed only if it can be given a webhook. */
  #remember({ owner, task }: AdmittedMessage, { taskId, hasEnded }: Progress): void {
    const { lastChains, hasWebhooks } = this.parts;
    if (hasEnded && !hasWebhooks) lastChains.forget(owner, taskId);
    else if (taskId !== "") lastChains.remember(owner, taskId, task);
  }

  /** Undefined unless the task goes on after its answer. */
  #backgroundCheck({ params, context }: AdmittedMessage, progress: Progress): (() => Promise<boolean>) | undefined {
    if (!progress.isWorking) return undefined;
    const request = { id: progress.taskId, tenant: params.tenant, historyLength: 0 };
    return async () => isWorking((await this.parts.inner.getTask(request, context)).status);
  }
}
