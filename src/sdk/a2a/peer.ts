import { decodeJwt } from "jose/jwt/decode";
import { LRUCache } from "lru-cache";
import type { Decision } from "../../core/api/types.js";
import { now } from "../../core/base/time.js";
import { MAX_ATTESTATION_S } from "../../core/card/protocol.js";
import { refusalOf, type Refusal } from "../client/errors.js";
import type { HopTarget } from "../guard/hand-over.js";
import type { Dialer, PinnedConnection } from "../transport/pinned-connection.js";

const MAX_IDLE_CONNECTIONS = 16;
const MAX_ATTEMPTS = 3;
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

  /** A connection for the caller alone until it is given back, with what `judge` made of it. */
  async takeJudged<Hop extends { decision: Decision }>(
    judge: (target: Omit<HopTarget, "card">) => Promise<Hop>,
  ): Promise<{ connection: PinnedConnection; hop: Hop }> {
    for (let attempt = 1; ; attempt++) {
      const connection = await this.#take();
      try {
        const hop = await judge(await this.#describe(connection));
        const [leaf] = connection.certificates;
        // The service does not look at a local agent's certificate, nor stop a client on trial, so Node's own check must hold.
        if (!["pass", "waived"].includes(hop.decision.gates.endpoint ?? "")) {
          if (!connection.trusted) throw this.#untrusted();
        } else if (leaf !== undefined) this.#approved.set(leaf, true);
        // Nothing has been written yet, so a connection that closed meanwhile can be replaced, and the new one judged.
        if (connection.open || attempt === MAX_ATTEMPTS) return { connection, hop };
      } catch (error) {
        connection.close();
        throw error;
      }
    }
  }

  /** For a call with no chain: one whose certificate Node trusts, or the endpoint gate has accepted before. */
  async takeAuthentic(): Promise<PinnedConnection> {
    const connection = await this.#take();
    if (connection.trusted || this.#approved.has(connection.certificates[0] ?? "")) return connection;
    connection.close();
    throw this.#untrusted();
  }

  giveBack(connection: PinnedConnection): void {
    if (connection.open && this.#idle.length < MAX_IDLE_CONNECTIONS) this.#idle.push(connection);
    else connection.close();
  }

  /** What a `send` needs to know of this connection. */
  async #describe(connection: PinnedConnection): Promise<Omit<HopTarget, "card">> {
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

  async #take(): Promise<PinnedConnection> {
    for (let connection = this.#idle.pop(); connection; connection = this.#idle.pop())
      if (connection.open) return connection;
    return this.dial(new URL(this.url));
  }

  #untrusted(): Refusal {
    const message = `The certificate of ${this.url} is not trusted; give its CA in the ca option`;
    return refusalOf("DelegationAuthorityError", [{ code: "certificate_untrusted", message }]);
  }
}

function expiryOf(attestation: string | undefined): number {
  try {
    return Number(decodeJwt(attestation ?? "").exp) || Infinity;
  } catch {
    return Infinity;
  }
}
