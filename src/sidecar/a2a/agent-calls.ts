import { Extensions, type StreamResponse, type Task } from "@a2a-js/sdk";
import type { Client, RequestOptions } from "@a2a-js/sdk/client";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { Unavailable } from "../../core/base/errors.js";
import { systemError, toWireError } from "../../sdk/a2a/wire.js";
import { Refusal } from "../../sdk/client/errors.js";
import { caughtUp, sendJson } from "../http/respond.js";
import type { Reporter } from "../setup/reporter.js";
import type { AgentLink } from "./agent-link.js";
import { answeredError } from "./errors.js";
import { exchangeOf, passedHeaders } from "./interfaces.js";

const POLL_TIMEOUT_MS = 10_000;

type Call<Params, Result> = (client: Client, params: Params, options: RequestOptions) => Result;

/** Makes a caller's call to the agent: its headers go in, and the agent's failures come out in A2A's terms. */
export class AgentCalls {
  constructor(
    private readonly link: AgentLink,
    private readonly reporter: Reporter,
    /** A person's token is for the sidecar to exchange, and not for the agent to keep. */
    private readonly takesLogins: boolean,
  ) {}

  async unary<Params extends object, Result>(
    context: ServerCallContext,
    params: Params,
    call: Call<Params, Promise<Result>>,
    handle?: string,
  ): Promise<Result> {
    try {
      return await call(await this.#clientFor(context), this.#withTenant(params), this.#optionsOf(context, handle));
    } catch (error) {
      throw this.#failure(error);
    }
  }

  /** The next event is read only once the caller has taken the last. */
  async *stream<Params extends object>(
    context: ServerCallContext,
    params: Params,
    open: Call<Params, AsyncGenerator<StreamResponse>>,
    handle?: string,
  ): AsyncGenerator<StreamResponse, void> {
    const { response } = exchangeOf(context);
    try {
      for await (const event of open(
        await this.#clientFor(context),
        this.#withTenant(params),
        this.#optionsOf(context, handle),
      )) {
        yield event;
        await caughtUp(response);
      }
    } catch (error) {
      if (!response.destroyed) throw this.#failure(error);
    }
  }

  /** Asks about a task as its sender would, and keeps nothing else of the sender's request. */
  watcherOf(id: string, context: ServerCallContext): () => Promise<Task> {
    return pollerOf(this.link, id, this.#optionsOf(context));
  }

  /** For what the sidecar itself refuses after the guard has let a call in. */
  refuse(error: unknown, context: ServerCallContext): never {
    if (error instanceof Unavailable) throw systemError(error.message);
    if (!(error instanceof Refusal)) throw error;
    this.reporter.refused("inbound", error);
    throw toWireError(error, exchangeOf(context).binding);
  }

  /** A caller that could choose the tenant could reach another agent in the same process. */
  #withTenant<Params>(params: Params): Params {
    return { ...params, tenant: this.link.tenant };
  }

  #optionsOf(context: ServerCallContext, handle?: string): RequestOptions {
    const serviceParameters = passedHeaders(context, handle);
    if (this.takesLogins) delete serviceParameters.authorization;
    return { serviceParameters };
  }

  #clientFor(context: ServerCallContext): Promise<Client> {
    return this.link.client(({ status, headers }) => {
      const activated = headers.get("a2a-extensions") ?? headers.get("x-a2a-extensions") ?? undefined;
      for (const uri of Extensions.parseServiceParameter(activated)) context.addActivatedExtension(uri);
      // The agent's own login is between it and the caller, and A2A has no error for it but HTTP's.
      const { response } = exchangeOf(context);
      if (status !== 401 || response.headersSent) return;
      response.setHeader("www-authenticate", headers.get("www-authenticate") ?? []);
      sendJson(response, 401, { error: { code: 401, message: "The agent itself asks for a login" } });
    });
  }

  #failure(error: unknown): Error {
    const answered = answeredError(error);
    if (!answered) this.reporter.failed("inbound", "the agent", error);
    return answered ?? systemError("The agent behind this sidecar gave no answer that can be used; try again shortly");
  }
}

function pollerOf(link: AgentLink, id: string, options: RequestOptions): () => Promise<Task> {
  return async () => {
    const client = await link.client(() => undefined);
    return client.getTask(
      { id, tenant: link.tenant, historyLength: 0 },
      { ...options, signal: AbortSignal.timeout(POLL_TIMEOUT_MS) },
    );
  };
}
