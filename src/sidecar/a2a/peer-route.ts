import { AgentCard } from "@a2a-js/sdk";
import { Router, type RequestHandler } from "express";
import type { Card } from "../../core/api/types.js";
import { messageOf, Unavailable } from "../../core/base/errors.js";
import { CARD_PATH } from "../../core/card/protocol.js";
import { guardClient, type GuardedClient } from "../../sdk/a2a/client.js";
import { sendCard } from "../../sdk/a2a/identity.js";
import { cardsOf } from "../../sdk/a2a/served-cards.js";
import type { Hopgate } from "../../sdk/hopgate.js";
import { dialerOptionsOf, headersIn } from "../setup/config.js";
import { a2aInterfaces, cardLeadingTo } from "./interfaces.js";
import { peerHandler, type PeerParts } from "./peer-handler.js";

/** A peer as an A2A agent on loopback. Its card is fetched when it is first asked for, since peers start in any order. */
export function peerRoute(
  gate: Hopgate,
  parts: Pick<PeerParts, "name" | "config" | "url" | "tasks" | "reporter">,
  bodies: RequestHandler,
): RequestHandler {
  const { name, config, url, reporter } = parts;
  const headers = headersIn(config);
  const factory = guardClient(gate, { ...dialerOptionsOf(config), cardHeaders: headers, legacyCompat: true });

  const connect = async (): Promise<Router> => {
    const client = (await factory.createFromUrl(config.url.replace(/\/?$/, "/"))) as GuardedClient;
    const card = cardLeadingTo(url, client.publicCard);
    const cards = await cardsOf(AgentCard.toJSON(card) as Card);
    const handler = peerHandler({ ...parts, headers, client, card });
    return Router()
      .get(CARD_PATH, (request, response) => sendCard(cards, request, response))
      .use(a2aInterfaces({ jsonRpc: handler, rest: handler }, bodies));
  };

  let connected: Promise<Router> | undefined;
  return async (request, response, next) => {
    reporter.received("peer");
    connected ??= connect().catch((error: unknown) => {
      connected = undefined;
      reporter.failed("peer", `the peer ${name}`, error);
      throw new Unavailable(`The peer ${name} cannot be used: ${messageOf(error)}`);
    });
    (await connected)(request, response, next);
  };
}
