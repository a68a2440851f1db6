import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { AgentCard, Extensions, HTTP_EXTENSION_HEADER } from "@a2a-js/sdk";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { Router, type RequestHandler } from "express";
import { InputError } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { EXTENSION_URI } from "../../core/card/protocol.js";
import { headersOf } from "../../sdk/a2a/call-context.js";
import type { Binding } from "../../sdk/a2a/wire.js";
import { callProofOf } from "../../sdk/guard/admission.js";
import { DPOP_HEADER, PROOF_HEADER } from "../../sdk/guard/protocol.js";
import { endToEndHeaders } from "../http/headers.js";

const INTERFACES = [
  { binding: "jsonRpc", protocolBinding: "JSONRPC", path: "/jsonrpc", handlerOf: jsonRpcHandler },
  { binding: "rest", protocolBinding: "HTTP+JSON", path: "/rest", handlerOf: restHandler },
] as const;
const VERSIONS = ["1.0", "0.3"];

/** The transport that sends the message on sets these for itself. */
const OF_ONE_TRANSPORT = /^(content-.*|accept|accept-encoding|a2a-version|(x-)?a2a-extensions)$/;

/** The HTTP request behind a call, which the SDK does not show to a handler. */
export interface Exchange {
  headers: IncomingHttpHeaders;
  response: ServerResponse;
  binding: Binding;
}

/** By the request's headers, which are the one part of it that the SDK passes on. */
const exchanges = new WeakMap<object, Exchange>();

export const exchangeOf = (context: ServerCallContext): Exchange => exchanges.get(headersOf(context)) as Exchange;

/** A card that leads to `a2aInterfaces` at `url`, with no signature and no word of hopgate. */
export function cardLeadingTo(url: string, card: AgentCard): AgentCard {
  const supportedInterfaces = VERSIONS.flatMap((protocolVersion) =>
    INTERFACES.map(({ protocolBinding, path }) => ({ url: url + path, protocolBinding, protocolVersion, tenant: "" })),
  );
  // A card as the SDK resolves it may lack members that its type has.
  const whole = AgentCard.fromJSON(AgentCard.toJSON(card));
  const extensions = whole.capabilities?.extensions.filter(({ uri }) => uri !== EXTENSION_URI) ?? [];
  return { ...whole, supportedInterfaces, capabilities: { ...whole.capabilities, extensions }, signatures: [] };
}

/** The SDK fails on a part that is null, and would answer as it does for an outage. */
const requireSoundParts: RequestHandler = (request, _, next) => {
  const body: unknown = request.body;
  const params = isRecord(body) && isRecord(body.params) ? body.params : body;
  const parts = isRecord(params) && isRecord(params.message) ? params.message.parts : undefined;
  const odd = Array.isArray(parts) ? parts.findIndex((part) => !isRecord(part)) : -1;
  if (odd >= 0) throw new InputError(`message.parts[${odd}] must be an object`);
  next();
};

/** Serves both bindings in both versions of A2A, whichever the far end speaks. */
export function a2aInterfaces(handlers: Record<Binding, A2ARequestHandler>, bodies: RequestHandler): Router {
  const router = Router();
  for (const { binding, path, handlerOf } of INTERFACES) {
    const remember: RequestHandler = ({ headers }, response, next) => {
      exchanges.set(headers, { headers, response, binding });
      next();
    };
    const options = { userBuilder: UserBuilder.noAuthentication, legacyCompat: { enabled: true } };
    router.use(path, remember, bodies, requireSoundParts, handlerOf({ requestHandler: handlers[binding], ...options }));
  }
  return router;
}

/** The caller's own headers, such as its credentials and its trace, without hopgate's. */
export function passedHeaders(context: ServerCallContext, handle?: string): Record<string, string> {
  const headers = endToEndHeaders(exchangeOf(context).headers, handle);
  const dpop = headers[DPOP_HEADER];
  const extensions = Extensions.toServiceParameter(
    context.requestedExtensions?.filter((uri) => uri !== EXTENSION_URI) ?? [],
  );
  const passed = Object.entries({
    ...Object.fromEntries(Object.entries(headers).filter(([name]) => !OF_ONE_TRANSPORT.test(name))),
    [PROOF_HEADER]: undefined,
    [DPOP_HEADER]: callProofOf({ proof: undefined, dpop }) ? undefined : dpop,
    [HTTP_EXTENSION_HEADER]: extensions,
  });
  return Object.fromEntries(passed.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}
