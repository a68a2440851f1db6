import { AgentCard } from "@a2a-js/sdk";
import {
  Client,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
  type TransportFactory,
} from "@a2a-js/sdk/client";
import { Pool } from "undici";
import { InputError, messageOf } from "../../core/base/errors.js";
import { CARD_PATH } from "../../core/card/protocol.js";
import { isLegacyVersion, preferredInterfaces } from "../../sdk/a2a/versions.js";
import { fetchCard } from "../../sdk/transport/fetch-card.js";
import { leanFetch } from "../../sdk/transport/lean-fetch.js";
import { createDialer } from "../../sdk/transport/pinned-connection.js";

const legacyCompat = { enabled: true };
const dial = createDialer({ proxy: false });

/** The agent's card, in the form of A2A 1.0 whichever it serves. */
export async function fetchAgentCard(agentUrl: string): Promise<AgentCard> {
  const url = new URL(agentUrl.replace(/\/$/, "") + CARD_PATH);
  const { card, trusted } = await fetchCard(url, dial);
  if (!trusted)
    throw new InputError(`the certificate of ${url.origin} is not trusted; give its CA in NODE_EXTRA_CA_CERTS`);
  try {
    const typed = new DefaultAgentCardResolver({ legacyCompat }).normalizeAgentCard(card);
    return typed === (card as unknown) ? AgentCard.fromJSON(card) : typed;
  } catch (error) {
    throw new InputError(`the Agent Card at ${url.href} cannot be read: ${messageOf(error)}`);
  }
}

/** The way to the agent behind the sidecar. */
export class AgentLink {
  readonly tenant: string;
  readonly isLegacy: boolean;
  readonly #endpoint: string;
  readonly #fetch: typeof fetch;
  readonly #factoryOf: (fetchImpl: typeof fetch) => TransportFactory;
  readonly #chosen: AgentCard;

  constructor(agentUrl: string, card: AgentCard, maxAnswerBytes: number) {
    const factories = new Map([
      ["JSONRPC", JsonRpcTransportFactory],
      ["HTTP+JSON", RestTransportFactory],
    ] as [string, typeof RestTransportFactory][]);
    const usable = preferredInterfaces(card.supportedInterfaces).filter(({ protocolBinding }) =>
      factories.has(protocolBinding.toUpperCase()),
    );
    const chosen = usable.find(({ protocolVersion }) => !isLegacyVersion(protocolVersion)) ?? usable[0];
    if (!chosen) throw new InputError("the agent's card has no JSON-RPC or REST interface, and gRPC is not supported");
    const Factory = factories.get(chosen.protocolBinding.toUpperCase()) as typeof RestTransportFactory;
    // A card may name any host, such as 0.0.0.0 or the sidecar's own. Only its path is used.
    const { origin } = new URL(agentUrl);
    const { pathname, search } = new URL(chosen.url, origin);
    this.tenant = chosen.tenant;
    this.isLegacy = isLegacyVersion(chosen.protocolVersion);
    this.#endpoint = origin + pathname + search;
    this.#chosen = { ...card, supportedInterfaces: [chosen] };
    this.#factoryOf = (fetchImpl) => new Factory({ fetchImpl, legacyCompat });
    // A task may run, or a stream stay quiet, for as long as it likes. Python's servers close an idle connection after 5 s.
    const pool = new Pool(origin, { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 2000 });
    this.#fetch = leanFetch(pool, maxAnswerBytes);
  }

  /** A client for one call. `inspect` sees the HTTP response before the SDK reads it. */
  async client(inspect: (response: Response) => void): Promise<Client> {
    const factory = this.#factoryOf(async (input, init) => {
      const response = await this.#fetch(input, init);
      inspect(response);
      return response;
    });
    return new Client(await factory.create(this.#endpoint, this.#chosen), this.#chosen);
  }
}
