import type { AgentCard, SendMessageRequest, StreamResponse } from "@a2a-js/sdk";
import type { Client, RequestOptions } from "@a2a-js/sdk/client";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { withGrant } from "../../sdk/a2a/client.js";
import { withoutChains } from "../../sdk/a2a/metadata.js";
import { systemError, toWireError } from "../../sdk/a2a/wire.js";
import { Refusal } from "../../sdk/client/errors.js";
import type { RunningTask } from "../../sdk/tools/running-task.js";
import { caughtUp, closeSignal } from "../http/respond.js";
import type { PeerConfig } from "../setup/config.js";
import type { Reporter } from "../setup/reporter.js";
import { handlesIn } from "../tasks/baggage.js";
import { noTask, type RunningTasks } from "../tasks/running-tasks.js";
import { revised, revisedEvent, type Revision } from "./answers.js";
import { answeredError } from "./errors.js";
import { cardLeadingTo, exchangeOf, passedHeaders } from "./interfaces.js";

export interface PeerParts {
  name: string;
  config: PeerConfig;
  headers: Record<string, string>;
  /** A `guardClient` of the peer. */
  client: Client;
  /** Where the agent reaches this handler, and the card that says so. */
  url: string;
  card: AgentCard;
  tasks: RunningTasks;
  reporter: Reporter;
}

/** A peer with no guard keeps the chain in the task's history. */
const chainless: Revision = ({ metadata }) => ({ metadata: withoutChains(metadata) });

/** Passes the agent's calls to a peer, each under the one task that it is for. */
export function peerHandler({
  name,
  config,
  headers,
  client,
  url,
  card,
  tasks,
  reporter,
}: PeerParts): A2ARequestHandler {
  const { to, scopes, constraints, ctx, ttl_s: ttlSeconds } = config;
  const grant = { to, scopes, constraints, ctx, ttlSeconds };

  const taskOf = (context: ServerCallContext): RunningTask => {
    const [run, another] = tasks.behind(handlesIn(exchangeOf(context).headers.baggage));
    if (!run) throw noTask("No task is running");
    if (another)
      throw noTask("Several tasks are running, and it has no handle; pass on the baggage header, or set max_tasks: 1");
    return run.task;
  };
  const optionsOf = (context: ServerCallContext): RequestOptions =>
    withGrant(grant, {
      serviceParameters: { ...passedHeaders(context), ...headers },
      signal: closeSignal(exchangeOf(context).response),
    });
  const failure = (error: unknown, context: ServerCallContext): Error => {
    if (error instanceof Refusal) {
      reporter.refused("peer", error);
      return toWireError(error, exchangeOf(context).binding);
    }
    const answered = answeredError(error);
    if (!answered) reporter.failed("peer", `the peer ${name}`, error);
    return answered ?? systemError(`The peer ${name} gave no answer; the sidecar's log has the cause`);
  };

  const unary =
    <Params, Result>(call: (params: Params, options: RequestOptions) => Promise<Result>) =>
    async (params: Params, context: ServerCallContext): Promise<Result> => {
      try {
        return await taskOf(context).bind(call)(params, optionsOf(context));
      } catch (error) {
        throw failure(error, context);
      }
    };
  const streaming = <Params>(open: (params: Params, options: RequestOptions) => AsyncGenerator<StreamResponse>) =>
    async function* (params: Params, context: ServerCallContext): AsyncGenerator<StreamResponse, void> {
      const { response } = exchangeOf(context);
      try {
        for await (const event of taskOf(context).bind(open)(params, optionsOf(context))) {
          yield revisedEvent(event, chainless);
          await caughtUp(response);
        }
      } catch (error) {
        if (!response.destroyed) throw failure(error, context);
      }
    };
  const plain = (params: SendMessageRequest): SendMessageRequest => ({
    ...params,
    message: params.message && revised(params.message, chainless),
  });

  return {
    getAgentCard: () => Promise.resolve(card),
    getAuthenticatedExtendedAgentCard: unary(async (_, options) =>
      cardLeadingTo(url, await client.getAgentCard(options)),
    ),
    sendMessage: unary(async (params, options) => revised(await client.sendMessage(plain(params), options), chainless)),
    sendMessageStream: streaming((params, options) => client.sendMessageStream(plain(params), options)),
    resubscribe: streaming((params, options) => client.resubscribeTask(params, options)),
    getTask: unary(async (params, options) => revised(await client.getTask(params, options), chainless)),
    cancelTask: unary(async (params, options) => revised(await client.cancelTask(params, options), chainless)),
    listTasks: unary(async (params, options) => {
      const page = await client.listTasks(params, options);
      return { ...page, tasks: page.tasks.map((task) => revised(task, chainless)) };
    }),
    createTaskPushNotificationConfig: unary(client.createTaskPushNotificationConfig.bind(client)),
    getTaskPushNotificationConfig: unary(client.getTaskPushNotificationConfig.bind(client)),
    listTaskPushNotificationConfigs: unary(client.listTaskPushNotificationConfig.bind(client)),
    deleteTaskPushNotificationConfig: unary(client.deleteTaskPushNotificationConfig.bind(client)),
  };
}
