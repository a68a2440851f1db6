import { randomUUID } from "node:crypto";
import type { Request as HttpRequest, Response as HttpResponse } from "express";
import { InputError, messageOf, Unavailable, withSubject } from "../../core/base/errors.js";
import type { TaskSource } from "../../sdk/mcp/guard.js";
import {
  isRequest,
  isResponse,
  metaOf,
  readMessage,
  statelessVersionOf,
  type Message,
} from "../../sdk/mcp/messages.js";
import { handlesIn, withHandle } from "../tasks/baggage.js";
import type { RunningTasks } from "../tasks/running-tasks.js";
import { Reply } from "./reply.js";
import { Session, type SessionOptions } from "./session.js";

/** Each may be a process of its own. */
const MAX_SESSIONS = 32;
const SESSION_HEADER = "mcp-session-id";

/** OpenTelemetry puts baggage in `_meta` too. */
function withoutHandle(message: Message): Message {
  if (isResponse(message) || !("baggage" in metaOf(message))) return message;
  const meta = metaOf(message);
  return { ...message, params: { ...message.params, _meta: { ...meta, baggage: withHandle(meta.baggage) } } };
}

/** A Streamable HTTP MCP server that guards another, in the revisions with sessions and in those without. */
export class McpRoute {
  readonly #sessions = new Map<string, Session>();
  #shared: Session | undefined;

  constructor(
    private readonly options: SessionOptions,
    private readonly tasks: RunningTasks,
  ) {}

  async post(request: HttpRequest, response: HttpResponse): Promise<void> {
    const given = withSubject("The message is refused", () => readMessage(request.body));
    const handles = handlesIn(request.headers.baggage, isResponse(given) ? undefined : metaOf(given).baggage);
    const tasksOf: TaskSource = () => this.tasks.behind(handles).map(({ task }) => task);
    const message = withoutHandle(given);
    if (isRequest(message)) {
      const session = this.#sessionFor(message, request, response);
      return session.request(message, new Reply(response), tasksOf);
    }
    // With no session, a notification could only be about some other client's request.
    if (SESSION_HEADER in request.headers)
      await this.#named(request)
        .tell(message, tasksOf)
        .catch((error: unknown) => Promise.reject(new Unavailable(`The MCP server ${messageOf(error)}`)));
    response.writeHead(202).end();
  }

  get(request: HttpRequest, response: HttpResponse): void {
    if (!(SESSION_HEADER in request.headers)) throw new InputError("Only a session has a stream of its own", 405);
    this.#named(request).listen(new Reply(response));
  }

  delete(request: HttpRequest, response: HttpResponse): void {
    void this.#named(request).close();
    response.writeHead(200).end();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#sessions.values(), this.#shared].map(async (session) => session?.close()));
  }

  #sessionFor(message: Message & { method: string }, request: HttpRequest, response: HttpResponse): Session {
    if (message.method === "initialize") return this.#open(response);
    if (SESSION_HEADER in request.headers || statelessVersionOf(message) === undefined) return this.#named(request);
    const shared: Session =
      this.#shared ??
      new Session(this.options, true, () => {
        if (this.#shared === shared) this.#shared = undefined;
      });
    this.#shared = shared;
    return shared;
  }

  #named({ headers }: HttpRequest): Session {
    const id = headers[SESSION_HEADER];
    if (typeof id !== "string") throw new InputError("The request has no Mcp-Session-Id; send initialize first");
    const session = this.#sessions.get(id);
    if (!session) throw new InputError("The session has ended; send initialize again", 404);
    return session;
  }

  /** Many clients never end a session, so the one that has been idle longest makes room. */
  #open(response: HttpResponse): Session {
    if (this.#sessions.size >= MAX_SESSIONS) {
      const [oldest] = [...this.#sessions.values()].filter(({ isIdle }) => isIdle).sort((a, b) => a.usedAt - b.usedAt);
      if (!oldest) throw new Unavailable(`All ${MAX_SESSIONS} sessions with this server are busy; try again shortly`);
      void oldest.close();
    }
    const id = randomUUID();
    const session = new Session(this.options, false, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    response.setHeader(SESSION_HEADER, id);
    return session;
  }
}
