import type { AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import type { Card, Jwk } from "../../core/api/types.js";
import { interfacesOf } from "../../core/card/view.js";
import type { Refusal } from "../client/errors.js";
import { refuseUnknownOptions } from "../client/options.js";
import { Admission } from "../guard/admission.js";
import { LastChains } from "../guard/last-chains.js";
import { RenewableTasks } from "../guard/renewable-tasks.js";
import { Webhooks } from "../guard/webhooks.js";
import type { Hopgate } from "../hopgate.js";
import { guardHandler } from "./handler.js";
import { identityMiddleware, type Middleware } from "./identity.js";
import type { Narrowing } from "./incoming-messages.js";
import { OwnedTasks } from "./owned-tasks.js";
import { signPublicCards } from "./served-cards.js";

export interface GuardServerOptions {
  /** Narrows every task again, for its tool calls and onward hops. A function is given each message. */
  narrow?: Narrowing;
  /** What the card advertises. A sender's service then refuses to grant this agent anything else. */
  scopes?: string[];
  /** The private key that signs the card and `Agent-Identity`. The agent's own unless given. */
  cardKey?: Jwk;
  /** The PEM certificate that callers see, if a proxy ends TLS. */
  certificate?: string;
  /** Hosts that push notifications may go to though the chain does not grant them. */
  webhookHosts?: string[];
  /** Exchanges the bearer token of a message that has no chain for a root. The service needs `login`. */
  login?: boolean;
  /** Called with each refusal, whose messages the sender is not shown. */
  onRefusal?: (refusal: Refusal) => void;
}

export interface Guard {
  /** The `requestHandler` for the SDK's `jsonRpcHandler`. */
  jsonRpc: A2ARequestHandler;
  /** The `requestHandler` for the SDK's `restHandler`. */
  rest: A2ARequestHandler;
  /** Mount it before those. It serves the signed card and sets `Agent-Identity`. */
  middleware: Middleware;
  /** The signed card, as served. */
  card: Card;
}

/** Guards an A2A request handler: no message reaches the agent or its task store until the service has allowed it. */
export async function guardServer(
  gate: Hopgate,
  inner: A2ARequestHandler,
  options: GuardServerOptions = {},
): Promise<Guard> {
  const { agent } = gate;
  refuseUnknownOptions("guardServer", options, [
    "narrow",
    "scopes",
    "cardKey",
    "certificate",
    "webhookHosts",
    "login",
    "onRefusal",
  ]);
  const { narrow, scopes, cardKey = agent.key, certificate, webhookHosts, onRefusal } = options;
  const takesLogins = options.login === true;
  const declaration = { agent, cardKey, scopes, required: !takesLogins };
  const typed = await inner.getAgentCard();
  const cards = await signPublicCards(typed, declaration);
  const card = cards.current;
  const admission = new Admission(gate, interfacesOf(card), takesLogins);
  const parts = {
    gate,
    inner,
    tasks: new OwnedTasks(inner),
    admission,
    webhooks: new Webhooks(gate, webhookHosts),
    hasWebhooks: typed.capabilities?.pushNotifications === true,
    lastChains: new LastChains(),
    renewable: new RenewableTasks(admission),
    narrow,
    declaration,
    onRefusal,
  };
  const identity = identityMiddleware(cards, agent.id, cardKey, certificate);
  return {
    jsonRpc: guardHandler(parts, card as unknown as AgentCard, "jsonRpc"),
    rest: guardHandler(parts, card as unknown as AgentCard, "rest"),
    middleware: takesLogins ? withEveryAuthorization(identity) : identity,
    card,
  };
}

/** Node keeps only the first of several, so the guard could not tell that a request speaks for two people. */
function withEveryAuthorization(middleware: Middleware): Middleware {
  return (request, response, next) => {
    const { authorization = [] } = request.headersDistinct;
    if (authorization.length > 1) request.headers.authorization = authorization.join(", ");
    middleware(request, response, next);
  };
}
