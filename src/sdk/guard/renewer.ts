import type { Jwk } from "../../core/api/types.js";
import { messageOf } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { DecisionUnavailable, Refusal } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import { CHILD_TTL_S, renew } from "../mint/mint.js";
import type { HandedOver, HopGrant } from "./hand-over.js";
import { RENEWAL_GRACE_S, type RenewalOutcome } from "./protocol.js";

/** A token is renewed this long before it expires, or half way through a shorter life. */
const MARGIN_S = 60;
const SHORTEST_PAUSE_S = 0.05;
const LONGEST_PAUSE_S = 5;
/** A timer can wait for 24 days. */
const LONGEST_WAIT_S = 1_000_000;

export interface Renewing {
  key: Jwk;
  /** The sender's own task, whose chain may be renewed too. */
  parent: GuardedTask;
  grant: HopGrant;
  first: HandedOver;
  /** Has a renewed chain judged, and gives it to the receiver. */
  deliver: (chain: string[]) => Promise<RenewalOutcome>;
}

/** An outage passes, and a person may yet approve. Any other refusal would only be repeated. */
const isFinal = (error: unknown): boolean =>
  error instanceof Refusal && !(error instanceof DecisionUnavailable) && !error.codes.includes("approval_required");

/** Keeps one hand-over in date until it is stopped, its task has ended, or the sender's own chain has. */
export class Renewer {
  #expiresAt: number;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(private readonly renewing: Renewing) {
    this.#expiresAt = renewing.first.expiresAt;
    this.#waitUntilDue();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #waitUntilDue(): void {
    const leftS = this.#expiresAt - now();
    this.#wait(leftS - Math.min(MARGIN_S, leftS / 2));
  }

  #wait(seconds: number): void {
    if (this.#isStopped) return;
    this.#timer = setTimeout(() => void this.#attempt(), 1000 * Math.min(seconds, LONGEST_WAIT_S)).unref();
  }

  async #attempt(): Promise<void> {
    let cause = "the receiver does not know the task, which it may have lost in a restart";
    try {
      const outcome = await this.#renew();
      if (outcome === "ended") return;
      if (outcome === "renewed") return this.#waitUntilDue();
      if (outcome === "no later") cause = "the sender's own chain has ended";
    } catch (error) {
      cause = messageOf(error);
      if (isFinal(error)) return this.#giveUp(cause);
    }
    const leftS = this.#expiresAt - now();
    if (leftS < -RENEWAL_GRACE_S) return this.#giveUp(cause);
    this.#wait(Math.min(Math.max(Math.abs(leftS) / 8, SHORTEST_PAUSE_S), LONGEST_PAUSE_S));
  }

  /** A child cannot outlive its parent, so it may have to wait for the parent's renewal. */
  async #renew(): Promise<RenewalOutcome | "no later"> {
    const { key, parent, grant, first, deliver } = this.renewing;
    const above = parseWithoutVerifying(parent.chain);
    const exp = Math.min(Math.floor(now()) + (grant.ttlSeconds ?? CHILD_TTL_S), above.last.exp);
    if (exp <= Math.max(this.#expiresAt, now())) return "no later";
    const outcome = await deliver(await renew(first.envelope.chain.at(-1) as string, above, exp, key));
    if (outcome === "renewed") this.#expiresAt = exp;
    return outcome;
  }

  #giveUp(cause: string): void {
    if (this.#isStopped) return;
    const message = `The task that was sent to ${this.renewing.grant.to} is not renewed: ${cause}`;
    process.emitWarning(message, { type: "HopgateWarning" });
  }
}
