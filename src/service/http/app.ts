import type { IncomingMessage, ServerResponse } from "node:http";
import express, { type NextFunction, type Request, type Response } from "express";
import { traceIdOf } from "../../core/api/trace.js";
import { schemaChecker } from "../../core/api/validate.js";
import { InputError, messageOf, Unavailable } from "../../core/base/errors.js";
import { checkCall } from "../decide/calls.js";
import { decide } from "../decide/decide.js";
import { preflight } from "../decide/preflight.js";
import { prepare } from "../decide/prepare.js";
import { readIdempotencyKey } from "../decide/repeats.js";
import { readCallRequest, readDecideRequest, readUsableRequest } from "../decide/request.js";
import { findUsable } from "../decide/usable.js";
import type { App } from "../../core/listen/listener.js";
import type { ClientConfig } from "../trust/clients.js";
import { adminRoutes } from "./admin.js";
import { approvalRoutes } from "./approvals.js";
import { BodyReader } from "../../core/listen/body.js";
import { consoleRoutes } from "./console.js";
import { loginRoutes } from "./login.js";
import { sendJson, sendJsonText, sendProblem, toProblem } from "./respond.js";
import { authenticate, withBody, type RouteContext, type Routes } from "./routes.js";
import { sharedAmongCallers } from "./shared-work.js";

const LOG_FAILURES_EVERY_MS = 1000;
const BODY_LIMITS = { bodyBytes: 1 << 20, requests: 1024, totalBytes: 32 << 20 };

const checkPrepare = schemaChecker("PrepareRequest");

export function createApp(given: Omit<RouteContext, "bodies">): App {
  const context = { ...given, bodies: new BodyReader(BODY_LIMITS) };
  const { service, status, metrics, connections } = context;
  const answerFailure = failureHandler(context);
  const answerDecide = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const startedAt = performance.now();
    await withBody(context, request, "decide", async (body, client) => {
      const idempotencyKey = readIdempotencyKey(request.headers["idempotency-key"]);
      const traceId = traceIdOf(request.headers.traceparent);
      const asked = readDecideRequest(body, client);
      const { policy } = service.configured;
      const { decision, json } = await decide(service, client, asked, { idempotencyKey, traceId });
      const seconds = (performance.now() - startedAt) / 1000;
      sendJsonText(response, 200, json);
      metrics.decided(asked.phase, decision, policy, seconds);
    });
  };
  const asking = (answer: (body: unknown, client: ClientConfig) => Promise<object>): Routes[string] => ({
    post: async (request, response) => sendJson(response, 200, await withBody(context, request, "decide", answer)),
  });
  const isReady = sharedAmongCallers(() => status.ready());
  const allMetrics = sharedAmongCallers(() => status.metrics());
  const routes: Routes = {
    "/v1/decide": { post: answerDecide },
    "/v1/calls": asking((body, client) => checkCall(service, client, readCallRequest(body))),
    "/v1/preflight": asking(async (body, client) => ({
      walkable: await preflight(service, client, readDecideRequest(body, client)),
    })),
    "/v1/usable": asking((body, client) => findUsable(service, client, readUsableRequest(body))),
    "/v1/prepare": asking(async (body) => ({ signing_input: await prepare(checkPrepare(body), service.configured) })),
    ...adminRoutes(context),
    ...approvalRoutes(context),
    ...loginRoutes(context),
    ...consoleRoutes(),
    "/healthz": {
      get: (_, response) => {
        sendJson(response, 200, { status: "ok" });
      },
    },
    "/readyz": {
      get: async (_, response) => {
        if (!(await isReady())) throw new Unavailable("Not every worker can decide");
        sendJson(response, 200, { status: "ok" });
      },
    },
    "/metrics": {
      get: async (_, response) => {
        response.type(metrics.registry.contentType).end(await allMetrics());
      },
    },
  };

  const app = express().disable("x-powered-by").disable("etag");
  for (const [path, handlers] of Object.entries(routes)) {
    const route = app.route(path);
    for (const [method, handler] of Object.entries(handlers)) route[method as keyof typeof handlers](handler);
    const allowed = Object.keys(handlers).join(", ").toUpperCase();
    route.all((_, response) => {
      response.setHeader("allow", allowed);
      throw new InputError(`This path takes only ${allowed}`, 405);
    });
  }
  app.use((request) => {
    if (request.path.startsWith("/v1/")) authenticate(context, request);
    throw new InputError("There is nothing at this path; see openapi.yaml", 404);
  });
  // A failing readiness probe is an answer, not a failed request.
  app.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    if (request.path === "/readyz") sendProblem(response, toProblem(error));
    else answerFailure(error, response);
  });
  return {
    express: app,
    accept: (socket) => connections.accept(socket),
    handle(request, response) {
      // Routing would be a thirtieth of a decision.
      if (request.method !== "POST" || request.url !== "/v1/decide") app(request, response);
      else answerDecide(request, response).catch((error: unknown) => answerFailure(error, response));
    },
  };
}

function failureHandler({ metrics, logger }: RouteContext): (error: unknown, response: ServerResponse) => void {
  let loggedAt = 0;
  return (error, response) => {
    const problem = toProblem(error);
    metrics.failed(problem.status);
    if (problem.status === 503 && Date.now() - loggedAt > LOG_FAILURES_EVERY_MS) {
      loggedAt = Date.now();
      const stack = error instanceof Unavailable ? undefined : (error as Error | undefined)?.stack;
      logger.error({ cause: messageOf(error), stack }, "a request failed");
    }
    if (response.headersSent) response.destroy();
    else sendProblem(response, problem);
  };
}
