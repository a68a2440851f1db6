import { finished } from "node:stream/promises";
import type { RequestHandler } from "express";
import { BodyReader, parseBody } from "../../core/listen/body.js";
import { closed } from "./respond.js";

/** As many as can be running and waiting, and some more. */
const MAX_REQUESTS = 12_000;
const LARGEST_MESSAGES_AT_ONCE = 4;

/** Sets `request.body`, whose bytes count until the request is answered. The A2A SDK's own parser stops at 100 kB. */
export function jsonBodies(maxBytes: number): RequestHandler {
  const totalBytes = LARGEST_MESSAGES_AT_ONCE * maxBytes;
  const reader = new BodyReader({ bodyBytes: maxBytes, requests: MAX_REQUESTS, totalBytes });
  return (request, response, next) =>
    reader.read(
      request,
      "any caller",
      async (body) => {
        request.body = body;
        // That parser leaves a request alone once it has ended.
        if (!request.readableEnded) await finished(request.resume());
        next();
        return closed(response);
      },
      (bytes) => (bytes.length === 0 ? undefined : parseBody(bytes)),
    );
}
