import { InputError, messageOf, quote, Unavailable } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import type { ToolGuard } from "../guard/tool.js";
import { Definitions } from "./definitions.js";
import { McpGuard, type Plan, type TaskSource } from "./guard.js";
import { parameterHeaders, type Headers } from "./headers.js";
import {
  CODES,
  errorFor,
  isRequest,
  isResponse,
  META,
  metaOf,
  type Id,
  type Line,
  type Message,
  type Notification,
  type Request,
  type Response,
} from "./messages.js";
import { CLIENT_NOTIFICATIONS, HOUSEKEEPING, waitsIndefinitely } from "./methods.js";
import { OpenRequests, QUICK_ANSWER_MS } from "./open-requests.js";
import type { CheckedMap } from "./tool-map.js";

export interface RelayOptions {
  map: CheckedMap;
  tools: ToolGuard;
  /** `line` is the message as the server wrote it, if that may be passed on in its place. */
  toClient: (message: Message, line?: Line) => void;
  /** For the relay's own messages. It rejects with what completes "The MCP server …". */
  toServer: (message: Message) => Promise<void>;
  /** For the operator. */
  report: (text: string) => void;
  /** How long a server may be silent about a client's call. Without it, the client's own limit is the only one. */
  timeoutMs?: number;
}

/** How one message of the client's reaches the server. */
export interface Route {
  tasksOf: TaskSource;
  send: (message: Message, parameterHeaders?: Headers) => Promise<void>;
  /** A tool's marked arguments go in headers too. */
  mirrorsArguments: boolean;
}

/** Passes messages between one client and one server, with each request as the guard plans it. */
export class Relay {
  readonly open = new OpenRequests();
  readonly #guard: McpGuard;
  readonly #definitions: Definitions;
  /** The client's requests that are being judged. One that is cancelled meanwhile is never sent. */
  readonly #judging = new Map<Id, AbortController>();
  /** The server's requests that the client has not answered. */
  readonly #askedOfClient = new Set<Id>();
  /** Where the client hears that the tools changed: its subscriptions, or the session itself. */
  readonly #subscriptions = new Set<Id>();
  #isInSession = false;

  constructor(private readonly options: RelayOptions) {
    const { map, tools, toServer, report, timeoutMs = Infinity } = options;
    this.#definitions = new Definitions((method, params) =>
      this.open.ask(toServer, method, params, Math.min(timeoutMs, QUICK_ANSWER_MS)),
    );
    this.#guard = new McpGuard(map, tools, this.#definitions, report);
  }

  /** Some request of the client's is yet to be answered. */
  get isBusy(): boolean {
    return this.#judging.size > 0 || this.open.isAnswerDue;
  }

  /** Resolves once the message is sent, answered or dropped. Rejects as `route.send` does, and nothing is then answered. */
  async fromClient(message: Message, route: Route): Promise<void> {
    if (isRequest(message)) return this.#serve(message, route);
    if (isResponse(message)) {
      if (message.id !== null && this.#askedOfClient.delete(message.id)) await route.send(message);
      return;
    }
    const { method, params } = message;
    if (!CLIENT_NOTIFICATIONS.has(method)) return this.options.report(`the notification ${quote(method)} is dropped`);
    if (method === "notifications/initialized") this.#isInSession = true;
    if (method === "notifications/cancelled" && !this.cancel(params?.requestId as Id)) return;
    await route.send(message);
  }

  fromServer(message: Message, line?: Line): void {
    if (isResponse(message)) {
      if (!this.open.settle(message, line) && message.id === null)
        this.options.report(`the MCP server says: ${quote(message.error?.message)}`);
      return;
    }
    if (isRequest(message)) this.#askedOfClient.add(message.id);
    else this.#note(message);
    this.options.toClient(message, line);
  }

  /** Forgets a request of the client's. True if the server has it. */
  cancel(id: Id): boolean {
    const wasSent = this.open.has(id);
    this.#judging.get(id)?.abort();
    this.#judging.delete(id);
    this.#subscriptions.delete(id);
    this.open.drop(id);
    return wasSent;
  }

  announceToolsChanged(): void {
    const changed: Notification = { jsonrpc: "2.0", method: "notifications/tools/list_changed" };
    if (this.#isInSession) this.options.toClient(changed);
    for (const id of this.#subscriptions)
      this.options.toClient({ ...changed, params: { _meta: { [`${META}subscriptionId`]: id } } });
  }

  #note(notification: Notification): void {
    const { method, params = {} } = notification;
    if (method === "notifications/progress") this.open.noteProgress(params.progressToken);
    if (method === "notifications/cancelled") this.#askedOfClient.delete(params.requestId as Id);
    if (method === "notifications/tools/list_changed") this.#definitions.forget();
    if (method === "notifications/subscriptions/acknowledged") {
      const id = metaOf(notification)[`${META}subscriptionId`] as Id;
      const { notifications } = params;
      if (this.open.has(id) && isRecord(notifications) && notifications.toolsListChanged) this.#subscriptions.add(id);
    }
  }

  async #serve(request: Request, route: Route): Promise<void> {
    const { id } = request;
    const { toClient } = this.options;
    if (this.#judging.has(id) || this.open.has(id))
      return toClient(
        errorFor(null, CODES.invalidRequest, `The id ${quote(id)} is that of a request that is still open`),
      );
    const cancelled = new AbortController();
    this.#judging.set(id, cancelled);
    let plan: Plan;
    let headers: Headers | undefined;
    try {
      // Asked before the decision, so that a failure spends nothing.
      const name = route.mirrorsArguments && request.method === "tools/call" && request.params?.name;
      const [definition] = typeof name === "string" ? await this.#definitions.of(name, request) : [];
      const planned = this.#guard.plan(request, route.tasksOf, cancelled);
      plan = planned instanceof Promise ? await planned : planned;
      if (definition && "send" in plan) headers = parameterHeaders(definition, plan.send.params?.arguments);
    } catch (error) {
      plan = { answer: this.#failure(id, error) };
    }
    if (this.#judging.get(id) !== cancelled) return;
    this.#judging.delete(id);
    if ("answer" in plan) return toClient(plan.answer);
    this.#expect(plan.send, plan.revise);
    await route.send(plan.send, headers).catch((error: unknown) => {
      // Once it is answered or cancelled, a stream that breaks is of no interest.
      if (this.cancel(id)) throw error;
    });
  }

  #expect(request: Request, revise: Extract<Plan, { send: Request }>["revise"]): void {
    const { id, method } = request;
    const { toClient, toServer, timeoutMs } = this.options;
    const isQuick = HOUSEKEEPING.has(method) || method.endsWith("/list");
    const limit = isQuick && timeoutMs !== undefined ? Math.min(timeoutMs, QUICK_ANSWER_MS) : timeoutMs;
    this.open.expect(request, {
      timeoutMs: waitsIndefinitely(method) ? undefined : limit,
      isExcused: () => this.#askedOfClient.size > 0,
      onTimeout: () => {
        const params = { requestId: id, reason: "It took too long" };
        toServer({ jsonrpc: "2.0", method: "notifications/cancelled", params }).catch(() => undefined);
      },
      onResponse: (response, line) => {
        this.#subscriptions.delete(id);
        try {
          const result = response.result && revise ? revise(response.result) : response.result;
          if (result === response.result) toClient(response, line);
          else toClient({ ...response, result });
        } catch (error) {
          toClient(this.#failure(id, error));
        }
      },
    });
  }

  #failure(id: Id, error: unknown): Response {
    this.options.report(messageOf(error));
    const isForClient = error instanceof Unavailable || error instanceof InputError;
    return errorFor(id, CODES.internalError, isForClient ? error.message : "The request could not be judged");
  }
}
