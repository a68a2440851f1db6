import type {
  AgentCard,
  CancelTaskRequest,
  DeleteTaskPushNotificationConfigRequest,
  GetTaskPushNotificationConfigRequest,
  GetTaskRequest,
  ListTaskPushNotificationConfigsRequest,
  ListTaskPushNotificationConfigsResponse,
  ListTasksRequest,
  ListTasksResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  SubscribeToTaskRequest,
  Task,
  TaskPushNotificationConfig,
} from "@a2a-js/sdk";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { Progress } from "../../sdk/a2a/progress.js";
import { isLegacyVersion } from "../../sdk/a2a/versions.js";
import type { Hopgate } from "../../sdk/hopgate.js";
import type { RunningTask } from "../../sdk/tools/running-task.js";
import { closeSignal } from "../http/respond.js";
import type { PushUrls } from "../egress/push-urls.js";
import type { Owners } from "../tasks/owners.js";
import type { Run, RunningTasks } from "../tasks/running-tasks.js";
import type { AgentCalls } from "./agent-calls.js";
import { revised, revisedEvent } from "./answers.js";
import { BackgroundTasks } from "./background.js";
import { cardLeadingTo, exchangeOf } from "./interfaces.js";
import { OwnerView } from "./owner-view.js";

const LARGEST_PAGE = 100;

export interface RemoteAgentParts {
  gate: Hopgate;
  calls: AgentCalls;
  /** The agent's own card, and where callers reach the sidecar's interfaces. */
  card: AgentCard;
  url: string;
  tasks: RunningTasks;
  owners: Owners;
  pushUrls: PushUrls;
}

/** The agent behind the sidecar, as the request handler that `guardServer` guards. It keeps owners' tasks apart. */
export class RemoteAgent implements A2ARequestHandler {
  readonly #background = new BackgroundTasks();

  constructor(private readonly parts: RemoteAgentParts) {}

  getAgentCard(): Promise<AgentCard> {
    return Promise.resolve(cardLeadingTo(this.parts.url, this.parts.card));
  }

  async getAuthenticatedExtendedAgentCard(params: object, context: ServerCallContext): Promise<AgentCard> {
    const card = await this.parts.calls.unary(context, params, (client, _, options) => client.getAgentCard(options));
    return cardLeadingTo(this.parts.url, card);
  }

  async sendMessage(given: SendMessageRequest, context: ServerCallContext): Promise<Message | Task> {
    const { params, view, run } = await this.#begin(given, context);
    const progress = new Progress();
    try {
      // A sender that leaves does not stop the agent, so the answer is waited for all the same.
      const result = await this.parts.calls.unary(
        context,
        params,
        (client, ...call) => client.sendMessage(...call),
        run.handle,
      );
      progress.noteResult(result);
      view.claim(progress);
      return revised(result, view.toOwner);
    } finally {
      this.#finish(run, progress, context);
    }
  }

  async *sendMessageStream(
    given: SendMessageRequest,
    context: ServerCallContext,
  ): AsyncGenerator<StreamResponse, void> {
    const { params, view, run } = await this.#begin(given, context);
    const progress = new Progress();
    try {
      for await (const event of this.parts.calls.stream(
        context,
        params,
        (client, ...call) => client.sendMessageStream(...call),
        run.handle,
      )) {
        progress.note(event);
        view.claim(progress);
        yield revisedEvent(event, view.toOwner);
      }
    } finally {
      this.#finish(run, progress, context);
    }
  }

  async *resubscribe(params: SubscribeToTaskRequest, context: ServerCallContext): AsyncGenerator<StreamResponse, void> {
    const view = this.#viewOf(context, params.id);
    const signal = closeSignal(exchangeOf(context).response);
    const events = this.parts.calls.stream(context, params, (client, sent, options) =>
      client.resubscribeTask(sent, { ...options, signal }),
    );
    for await (const event of events) yield revisedEvent(event, view.toOwner);
  }

  async getTask(params: GetTaskRequest, context: ServerCallContext): Promise<Task> {
    const view = this.#viewOf(context, params.id);
    return this.#shown(
      await this.parts.calls.unary(context, params, (client, ...call) => client.getTask(...call)),
      view,
    );
  }

  async cancelTask(params: CancelTaskRequest, context: ServerCallContext): Promise<Task> {
    const view = this.#viewOf(context, params.id);
    return this.#shown(
      await this.parts.calls.unary(context, params, (client, ...call) => client.cancelTask(...call)),
      view,
    );
  }

  /** One of the agent's pages, without others' tasks. The guard reads on until it has a page of its own. */
  async listTasks(given: ListTasksRequest, context: ServerCallContext): Promise<ListTasksResponse> {
    const view = this.#viewOf(context);
    const totalSize = view.taskCount;
    if (totalSize === 0) return { tasks: [], nextPageToken: "", pageSize: 0, totalSize };
    const params = { ...given, contextId: view.agentContextOf(given.contextId), pageSize: LARGEST_PAGE };
    const page = await this.parts.calls.unary(context, params, (client, ...call) => client.listTasks(...call));
    const tasks = page.tasks.filter((task) => view.has(task)).map((task) => this.#shown(task, view));
    const isWhole = !given.pageToken && !page.nextPageToken;
    return { ...page, tasks, totalSize: isWhole ? tasks.length : totalSize };
  }

  async createTaskPushNotificationConfig(
    config: TaskPushNotificationConfig,
    context: ServerCallContext,
  ): Promise<TaskPushNotificationConfig> {
    this.#viewOf(context, config.taskId);
    const params = await this.#throughSidecar(config, context);
    return this.#asGiven(
      await this.parts.calls.unary(context, params, (client, ...call) =>
        client.createTaskPushNotificationConfig(...call),
      ),
    );
  }

  async getTaskPushNotificationConfig(
    params: GetTaskPushNotificationConfigRequest,
    context: ServerCallContext,
  ): Promise<TaskPushNotificationConfig> {
    this.#viewOf(context, params.taskId);
    return this.#asGiven(
      await this.parts.calls.unary(context, params, (client, ...call) => client.getTaskPushNotificationConfig(...call)),
    );
  }

  async listTaskPushNotificationConfigs(
    params: ListTaskPushNotificationConfigsRequest,
    context: ServerCallContext,
  ): Promise<ListTaskPushNotificationConfigsResponse> {
    this.#viewOf(context, params.taskId);
    const page = await this.parts.calls.unary(context, params, (client, ...call) =>
      client.listTaskPushNotificationConfig(...call),
    );
    return { ...page, configs: page.configs.map((config) => this.#asGiven(config)) };
  }

  async deleteTaskPushNotificationConfig(
    params: DeleteTaskPushNotificationConfigRequest,
    context: ServerCallContext,
  ): Promise<void> {
    this.#viewOf(context, params.taskId);
    await this.parts.calls.unary(context, params, (client, ...call) =>
      client.deleteTaskPushNotificationConfig(...call),
    );
  }

  /** Throws unless the task, if one is named, is the caller's. */
  #viewOf(context: ServerCallContext, taskId?: string): OwnerView {
    const view = new OwnerView(this.parts.owners, context);
    if (taskId !== undefined) view.requireTask(taskId);
    return view;
  }

  #shown(task: Task, view: OwnerView): Task {
    view.requireTask(task.id);
    this.#background.note(task);
    return revised(task, view.toOwner);
  }

  async #begin(
    given: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<{ params: SendMessageRequest; view: OwnerView; run: Run }> {
    const task = this.parts.gate.task as RunningTask;
    const view = this.#viewOf(context);
    const params = { ...given, message: view.toAgent(given.message as Message) };
    const push = given.configuration?.taskPushNotificationConfig;
    if (given.configuration && push)
      params.configuration = {
        ...given.configuration,
        taskPushNotificationConfig: await this.#throughSidecar(push, context),
      };
    const run = await this.#start(task, context).catch((error: unknown) => this.parts.calls.refuse(error, context));
    return { params, view, run };
  }

  async #start(task: RunningTask, context: ServerCallContext): Promise<Run> {
    const { gate, tasks } = this.parts;
    const atOnce = tasks.start(task);
    if (atOnce) return atOnce;
    const run = await tasks.enqueue(task, closeSignal(exchangeOf(context).response));
    try {
      // Its chain may have expired or been revoked while it waited.
      await gate.toolGuard.requireInForce(task);
      return run;
    } catch (error) {
      run.end();
      throw error;
    }
  }

  #finish(run: Run, { isWorking, taskId: id }: Progress, context: ServerCallContext): void {
    if (!isWorking) return run.end();
    this.#background.watch(id, run, this.parts.calls.watcherOf(id, context));
  }

  async #throughSidecar(
    config: TaskPushNotificationConfig,
    context: ServerCallContext,
  ): Promise<TaskPushNotificationConfig> {
    const { gate, pushUrls, calls } = this.parts;
    const sealed = pushUrls.seal(config.url, gate.task as RunningTask, isLegacyVersion(context.requestedVersion));
    return { ...config, url: await sealed.catch((error: unknown) => calls.refuse(error, context)) };
  }

  #asGiven(config: TaskPushNotificationConfig): TaskPushNotificationConfig {
    return { ...config, url: this.parts.pushUrls.open(config.url)?.url ?? config.url };
  }
}
