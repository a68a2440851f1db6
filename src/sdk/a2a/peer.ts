import { decodeJwt } from "jose/jwt/decode";
import { LRUCache } from "lru-cache";
import type { Target } from "../../core/api/types.js";
import { now } from "../../core/base/time.js";
import { MAX_ATTESTATION_S } from "../../service/endpoint/attestation.js";
import type { Dialer, Line } from "../transport/pinned-connection.js";

const MAX_IDLE_LINES = 16;
/** An attestation is fetched again this long before it ends. */
const RENEW_S = 30;

/** The connections to one endpoint of one agent. They are never shared with another, even on the same host. */
export class Peer {
  readonly #idle: Line[] = [];
  /** By leaf certificate, since replicas behind one name may each have their own. */
  readonly #attestations = new LRUCache<string, { text: string | undefined; until: number }>({ max: 64 });
  readonly #approved = new LRUCache<string, true>({ max: 64 });

  constructor(
    readonly url: string,
    private readonly dial: Dialer,
  ) {}

  /** A line for the caller alone, until it is given back. */
  async take(): Promise<Line> {
    for (let line = this.#idle.pop(); line; line = this.#idle.pop()) if (line.open) return line;
    return this.dial(new URL(this.url));
  }

  giveBack(line: Line): void {
    if (line.open && this.#idle.length < MAX_IDLE_LINES) this.#idle.push(line);
    else line.close();
  }

  /** What a `send` needs to know of this line. */
  async describe(line: Line): Promise<Omit<Target, "card">> {
    const [leaf] = line.certificates;
    if (leaf === undefined) return { url: this.url };
    let attestation = this.#attestations.get(leaf);
    if (!attestation || now() >= attestation.until) {
      const text = await line.attestation(new URL(this.url));
      this.#attestations.set(
        leaf,
        (attestation = { text, until: Math.min(expiryOf(text), now() + MAX_ATTESTATION_S) - RENEW_S }),
      );
    }
    return { url: this.url, certificates: line.certificates, attestation: attestation.text };
  }

  /** The endpoint gate has accepted this line's certificate. */
  approve({ certificates: [leaf] }: Line): void {
    if (leaf !== undefined) this.#approved.set(leaf, true);
  }

  isAuthentic({ trusted, certificates: [leaf = ""] }: Line): boolean {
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
