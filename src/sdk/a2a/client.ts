import type { AgentCard, SendMessageRequest, StreamResponse, SubscribeToTaskRequest } from "@a2a-js/sdk";
import {
  Client,
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
  type ClientConfig,
  type ClientFactoryOptions,
  type RequestOptions,
  type Transport,
  type TransportFactory,
} from "@a2a-js/sdk/client";
import type { Card } from "../../core/api/types.js";
import { CARD_PATH } from "../../core/card/protocol.js";
import { refusalOf } from "../client/errors.js";
import { refuseUnknownOptions } from "../client/options.js";
import type { HopGrant } from "../guard/hand-over.js";
import type { Hopgate } from "../hopgate.js";
import { fetchCard } from "../transport/fetch-card.js";
import { createDialer, type Dialer, type DialerOptions } from "../transport/pinned-connection.js";
import { Peer } from "./peer.js";
import { GRANT, guardTransport } from "./transport.js";
import { preferredInterfaces } from "./versions.js";

export type { HopGrant };

/** A card is fetched again after this long, so that a receiver's new key is picked up. */
const CARD_MS = 60_000;

const FACTORIES = [JsonRpcTransportFactory, RestTransportFactory];

export interface GuardClientOptions
  extends DialerOptions, Pick<ClientFactoryOptions, "clientConfig" | "preferredTransports"> {
  /** Sent with each request for a card that is behind a login, if Node trusts the connection. */
  cardHeaders?: Record<string, string>;
  /** Also talk to agents that serve A2A 0.3. */
  legacyCompat?: boolean;
}

/** The options for `sendMessage` or `sendMessageStream` that say what the message hands on. */
export function withGrant(grant: HopGrant, options: RequestOptions = {}): RequestOptions {
  refuseUnknownOptions("withGrant", grant, ["to", "scopes", "constraints", "ctx", "ttlSeconds", "actions"]);
  return { ...options, context: { ...options.context, [GRANT]: grant } };
}

/** A `ClientFactory` whose clients send nothing until the service has allowed the hop, on the connection that carries it. */
export function guardClient(gate: Hopgate, options: GuardClientOptions = {}): ClientFactory {
  return new GuardedClientFactory(gate, options);
}

class GuardedClientFactory extends ClientFactory {
  readonly #dial: Dialer;

  constructor(
    private readonly gate: Hopgate,
    private readonly given: GuardClientOptions,
  ) {
    const { clientConfig, preferredTransports } = given;
    super({ clientConfig, preferredTransports, transports: FACTORIES.map((Factory) => new Factory()) });
    this.#dial = createDialer(given);
  }

  override createFromAgentCard(card: AgentCard): Promise<Client> {
    const served = card as unknown as Card;
    return this.#create(served, () => Promise.resolve(served));
  }

  override async createFromUrl(baseUrl: string, path = CARD_PATH.slice(1)): Promise<Client> {
    const url = new URL(path, baseUrl);
    let card = await this.#load(url);
    let loadedAt = Date.now();
    return this.#create(card, async () => {
      if (Date.now() - loadedAt > CARD_MS) {
        card = await this.#load(url);
        loadedAt = Date.now();
      }
      return card;
    });
  }

  async #load(url: URL): Promise<Card> {
    const { card, trusted } = await fetchCard(url, this.#dial, this.given.cardHeaders);
    if (trusted) return card;
    throw refusalOf("DelegationAuthorityError", [
      {
        code: "certificate_untrusted",
        message: `The certificate that serves ${url.href} is not trusted; give its CA in the ca option`,
      },
    ]);
  }

  /** The SDK's typed card loses members, and a token pins the card as served, so both are kept. */
  async #create(served: Card, latest: () => Promise<Card>): Promise<Client> {
    const legacyCompat = { enabled: this.given.legacyCompat === true };
    const card = new DefaultAgentCardResolver({ legacyCompat }).normalizeAgentCard(structuredClone(served));
    const transports = FACTORIES.map((Factory): TransportFactory => ({
      protocolName: new Factory().protocolName,
      create: async (url, chosen) => {
        const open = (fetchImpl?: typeof fetch): Promise<Transport> =>
          new Factory({ fetchImpl, legacyCompat }).create(url, chosen);
        const peer = new Peer(url, this.#dial);
        return guardTransport(this.gate, peer, { served, latest }, ({ fetch }) => open(fetch), await open());
      },
    }));
    const { transport } = await new ClientFactory({ ...this.options, transports }).createFromAgentCard({
      supportedInterfaces: preferredInterfaces((card as Partial<AgentCard>).supportedInterfaces ?? []),
    } as AgentCard);
    return new GuardedClient(this.gate, transport, card, this.options.clientConfig);
  }
}

type Stream = AsyncGenerator<StreamResponse, void, undefined>;

/** A stream does nothing until it is read, which may be anywhere. It belongs to the task in which it was made. */
export class GuardedClient extends Client {
  constructor(
    private readonly gate: Hopgate,
    transport: Transport,
    readonly publicCard: AgentCard,
    config: ClientConfig | undefined,
  ) {
    super(transport, publicCard, config);
  }

  override sendMessageStream(params: SendMessageRequest, options?: RequestOptions): Stream {
    return this.#inTask(() => super.sendMessageStream(params, options));
  }

  override resubscribeTask(params: SubscribeToTaskRequest, options?: RequestOptions): Stream {
    return this.#inTask(() => super.resubscribeTask(params, options));
  }

  #inTask(open: () => Stream): Stream {
    return (this.gate.task?.bind(open) ?? open)();
  }
}
