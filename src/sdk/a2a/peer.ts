import { decodeJwt } from "jose/jwt/decode";
import { LRUCache } from "lru-cache";
import type { Target } from "../../core/api/types.js";
import { now } from "../../core/base/time.js";
import { MAX_ATTESTATION_S } from "../../core/card/protocol.js";
import type { Dialer, PinnedConnection } from "../transport/pinned-connection.js";

const MAX_IDLE_CONNECTIONS = 16;
/** An attestation is fetched again this long before it ends. */
const RENEW_S = 30;

/** The connections to one endpoint of one agent. They are never shared with another, even on the same host. */
export class Peer {
  readonly #idle: PinnedConnection[] = [];
  /** By leaf certificate, since replicas behind one name may each have their own. */
  readonly #attestations = new LRUCache<string, { text: string | undefined; until: number }>({ max: 64 });
  readonly #approved = new LRUCache<string, true>({ max: 64 });

  constructor(
    readonly url: string,
    private readonly dial: Dialer,
  ) {}

  /** A connection for the caller alone, until it is given back. */
  async take(): Promise<PinnedConnection> {
    for (let connection = this.#idle.pop(); connection; connection = this.#idle.pop())
      if (connection.open) return connection;
    return this.dial(new URL(this.url));
  }

  giveBack(connection: PinnedConnection): void {
    if (connection.open && this.#idle.length < MAX_IDLE_CONNECTIONS) this.#idle.push(connection);
    else connection.close();
  }

  /** What a `send` needs to know of this connection. */
  async describe(connection: PinnedConnection): Promise<Omit<Target, "card">> {
    const [leaf] = connection.certificates;
    if (leaf === undefined) return { url: this.url };
    let attestation = this.#attestations.get(leaf);
    if (!attestation || now() >= attestation.until) {
      const text = await connection.attestation(new URL(this.url));
      attestation = { text, until: Math.min(expiryOf(text), now() + MAX_ATTESTATION_S) - RENEW_S };
      this.#attestations.set(leaf, attestation);
    }
    return { url: this.url, certificates: connection.certificates, attestation: attestation.text };
  }

  /** The endpoint gate has accepted this connection's certificate. */
  approve({ certificates: [leaf] }: PinnedConnection): void {
    if (leaf !== undefined) this.#approved.set(leaf, true);
  }

  isAuthentic({ trusted, certificates: [leaf = ""] }: PinnedConnection): boolean {
    return trusted || this.#approved.has(leaf);
  }
}

function expiryOf(attestation: string | undefined): number {
  try {
    return Number(decodeJwt(attestation ?? "").exp) || Infinity;
  } catch {
    return Infinity;
  }
}
