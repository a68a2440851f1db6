import type { AgentCard } from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
  type ClientFactoryOptions,
  type RequestOptions,
  type TransportFactory,
} from "@a2a-js/sdk/client";
import type { Card } from "../../core/api/types.js";
import { CARD_PATH } from "../../core/card/protocol.js";
import { withRoots } from "../client/connection.js";
import { refusalOf } from "../client/errors.js";
import { refuseUnknownOptions } from "../client/options.js";
import type { HopGrant } from "../guard/hand-over.js";
import type { Hopgate } from "../hopgate.js";
import { fetchCard } from "../transport/fetch-card.js";
import { createDialer } from "../transport/pinned-connection.js";
import { Peer } from "./peer.js";
import { GRANT, guardTransport } from "./transport.js";

export type { HopGrant };

/** A card is fetched again after this long, so that a receiver's new key is picked up. */
const CARD_MS = 60_000;

export interface GuardClientOptions extends Pick<ClientFactoryOptions, "clientConfig" | "preferredTransports"> {
  /** PEM certificates to trust besides Node's own roots, when fetching cards and talking to local agents. */
  ca?: string | string[];
  /** Also talk to agents that serve A2A 0.3. */
  legacyCompat?: boolean;
}

/** The options for `sendMessage` or `sendMessageStream` that say what the message hands on. */
export function withGrant(grant: HopGrant, options: RequestOptions = {}): RequestOptions {
  refuseUnknownOptions("withGrant", grant, ["to", "scopes", "constraints", "ctx", "ttlSeconds", "actions"]);
  return { ...options, context: { ...options.context, [GRANT]: grant } };
}

/** A `ClientFactory` whose clients send nothing until the service has allowed the hop, on the connection that carries it. */
export function guardClient(
  gate: Hopgate,
  { ca, legacyCompat: enabled = false, ...options }: GuardClientOptions = {},
): ClientFactory {
  const dial = createDialer(withRoots(ca));
  const normaliser = new DefaultAgentCardResolver({ legacyCompat: { enabled } });
  /** The SDK's typed card loses members, and a token pins the card as served. */
  const servedAs = new WeakMap<AgentCard, () => Promise<Card>>();

  const normalise = (served: Card, latest: () => Promise<Card>): AgentCard => {
    const card = normaliser.normalizeAgentCard(structuredClone(served));
    servedAs.set(card, latest);
    return card;
  };
  const load = async (url: URL): Promise<Card> => {
    const { card, trusted } = await fetchCard(url, dial);
    if (trusted) return card;
    throw refusalOf("DelegationAuthorityError", [
      {
        code: "certificate_untrusted",
        message: `The certificate that serves ${url.href} is not trusted; give its CA in the ca option`,
      },
    ]);
  };
  const cardResolver = {
    normalizeAgentCard: (card: unknown): AgentCard => normalise(card as Card, () => Promise.resolve(card as Card)),
    async resolve(baseUrl: string, path = CARD_PATH.slice(1)): Promise<AgentCard> {
      const url = new URL(path, baseUrl);
      let card = await load(url);
      let loadedAt = Date.now();
      return normalise(card, async () => {
        if (Date.now() - loadedAt > CARD_MS) {
          card = await load(url);
          loadedAt = Date.now();
        }
        return card;
      });
    },
  };

  const transports = [JsonRpcTransportFactory, RestTransportFactory].map((Factory): TransportFactory => ({
    protocolName: new Factory().protocolName,
    async create(url, card) {
      const using = (fetchImpl?: typeof fetch): ReturnType<TransportFactory["create"]> =>
        new Factory({ fetchImpl, legacyCompat: { enabled } }).create(url, card);
      const served = servedAs.get(card) ?? (() => Promise.resolve(card as unknown as Card));
      return guardTransport(
        gate,
        new Peer(url, dial),
        served,
        (connection) => using((input, init) => connection.fetch(input as string, init)),
        await using(),
      );
    },
  }));
  return new ClientFactory({ ...options, transports, cardResolver });
}
