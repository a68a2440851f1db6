import type { IncomingMessage, ServerResponse } from "node:http";
import express, { type NextFunction, type Request, type Response } from "express";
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
import { adminRoutes } from "./admin.js";
import { approvalRoutes } from "./approvals.js";
import { BodyReader } from "../../core/listen/body.js";
import { consoleRoutes } from "./console.js";
import { loginRoutes } from "./login.js";
import { sendJson, sendJsonText, sendProblem, toProblem } from "./respond.js";
import { authenticate, type RouteContext, type Routes } from "./routes.js";

const LOG_FAILURES_EVERY_MS = 1000;
const BODY_LIMITS = { bodyBytes: 1 << 20, requests: 1024, totalBytes: 32 << 20 };

const checkPrepare = schemaChecker("PrepareRequest");

export function createApp(context: RouteContext): App {
  const { service, status, metrics } = context;
  const bodies = new BodyReader(BODY_LIMITS);
  const answerFailure = failureHandler(context);
  const answerDecide = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const startedAt = performance.now();
    const client = authenticate(service, request, "decide");
    const idempotencyKey = readIdempotencyKey(request.headers["idempotency-key"]);
    await bodies.read(request, async (body) => {
      const asked = readDecideRequest(body, client);
      const { policy } = service.configured;
      const { decision, json } = await decide(service, client, asked, idempotencyKey);
      const seconds = (performance.now() - startedAt) / 1000;
      sendJsonText(response, 200, json);
      metrics.decided(asked.phase, decision, policy, seconds);
    });
  };
  const routes: Routes = {
    "/v1/decide": { post: answerDecide },
    "/v1/calls": {
      post: async (request, response) => {
        const client = authenticate(service, request, "decide");
        sendJson(
          response,
          200,
          await bodies.read(request, (body) => checkCall(service, client, readCallRequest(body))),
        );
      },
    },
    "/v1/preflight": {
      post: async (request, response) => {
        const client = authenticate(service, request, "decide");
        const walkable = await bodies.read(request, (body) =>
          preflight(service, client, readDecideRequest(body, client)),
        );
        sendJson(response, 200, { walkable });
      },
    },
    "/v1/usable": {
      post: async (request, response) => {
        const client = authenticate(service, request, "decide");
        const usable = await bodies.read(request, (body) => findUsable(service, client, readUsableRequest(body)));
        sendJson(response, 200, usable);
      },
    },
    "/v1/prepare": {
      post: async (request, response) => {
        authenticate(service, request, "decide");
        const signingInput = await bodies.read(request, (body) => prepare(checkPrepare(body), service.configured));
        sendJson(response, 200, { signing_input: signingInput });
      },
    },
    ...adminRoutes(context, bodies),
    ...approvalRoutes(context, bodies),
    ...loginRoutes(context, bodies),
    ...consoleRoutes(),
    "/healthz": {
      get: (_, response) => {
        sendJson(response, 200, { status: "ok" });
      },
    },
    "/readyz": {
      get: async (_, response) => {
        if (!(await status.ready())) throw new Unavailable("Not every worker can decide");
        sendJson(response, 200, { status: "ok" });
      },
    },
    "/metrics": {
      get: async (_, response) => {
        response.type(metrics.registry.contentType).end(await status.metrics());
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
    if (request.path.startsWith("/v1/")) authenticate(service, request);
    throw new InputError("There is nothing at this path; see openapi.yaml", 404);
  });
  // A failing readiness probe is an answer, not a failed request.
  app.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    if (request.path === "/readyz") sendProblem(response, toProblem(error));
    else answerFailure(error, response);
  });
  return {
    express: app,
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
