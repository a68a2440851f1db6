import { STATUS_CODES, type ServerResponse } from "node:http";
import type { Problem } from "../../core/api/types.js";
import { InputError, Unavailable } from "../../core/base/errors.js";

/** `res.json` computes an ETag and parses the content type, which costs as much as the policy does. */
export function sendJsonText(response: ServerResponse, status: number, json: string, type = "application/json"): void {
  response.writeHead(status, ["content-type", type, "content-length", String(Buffer.byteLength(json))]).end(json);
}

export function sendJson(response: ServerResponse, status: number, body: object): void {
  response.setHeader("cache-control", "no-store");
  sendJsonText(response, status, JSON.stringify(body));
}

export function toProblem(error: unknown): Problem {
  if (error instanceof InputError) return problemOf(error.status, error.message);
  if (error instanceof URIError) return problemOf(400, "The path has a malformed percent-encoding");
  if (error instanceof Unavailable) return problemOf(503, error.message);
  // Nobody foresaw this one, so its message stays in the service's log.
  return problemOf(503, "The request could not be decided; the service's log has the cause");
}

function problemOf(status: number, detail: string): Problem {
  return { type: "about:blank", title: STATUS_CODES[status] ?? "Error", status, detail, allow: false };
}

export function sendProblem(response: ServerResponse, problem: Problem): void {
  if (problem.status === 401) response.setHeader("www-authenticate", 'Bearer realm="hopgate"');
  if (problem.status === 503 || problem.status === 429) response.setHeader("retry-after", "1");
  sendJsonText(response, problem.status, JSON.stringify(problem), "application/problem+json");
}
