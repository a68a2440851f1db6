import express, { type ErrorRequestHandler, type Express } from "express";
import { InputError, messageOf } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import { sendFault } from "../http/respond.js";

/** An app whose routes `mount` adds. `hint` says what there is, to whoever asks for anything else. */
export function createApp(logger: Logger, hint: string, mount: (app: Express) => void): Express {
  const app = express().disable("x-powered-by").disable("etag");
  mount(app);
  const answerFault: ErrorRequestHandler = (error: unknown, _request, response, _next) => {
    // The A2A SDK tries to answer again after the agent's own 401 has been passed on.
    if (response.writableEnded) return;
    const fault = error instanceof URIError ? new InputError("The path has a malformed percent-encoding") : error;
    if (!sendFault(response, fault))
      logger.error({ cause: messageOf(error), stack: (error as Error).stack }, "a request failed");
  };
  return app
    .use(() => {
      throw new InputError(`There is nothing at this path; ${hint}`, 404);
    })
    .use(answerFault);
}
