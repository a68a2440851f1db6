import { decodeJwt } from "jose/jwt/decode";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import { lineageOf } from "../../core/chain/chain.js";
import { RENEWAL_CLAIM } from "../../core/chain/renewal.js";
import type { GuardedTask } from "../client/task.js";
import { unreadableMessage, type Admission } from "./admission.js";
import { RENEWAL_GRACE_S, type RenewalOutcome } from "./protocol.js";

/** A timer can wait for 24 days. */
const LONGEST_WAIT_S = 1_000_000;

interface Entry {
  task: GuardedTask;
  isRunning: () => Promise<boolean>;
}

/** To be called once a message is answered: with a way to ask about its task, if that goes on in the background. */
export type Answered = (isRunning?: () => Promise<boolean>) => void;

export const expiryOf = (chain: readonly string[]): number => decodeJwt(chain.at(-1) ?? "").exp ?? 0;

function readRenewal(renewal: unknown): { chain: string[]; proof: unknown; jti: unknown; lineage: string } {
  const { chain, proof } = isRecord(renewal) ? renewal : {};
  try {
    if (!isStringArray(chain)) throw new TypeError("it has no chain");
    return { chain, proof, lineage: lineageOf(chain), jti: decodeJwt(chain.at(-1) ?? "").jti };
  } catch {
    throw unreadableMessage();
  }
}

/** The tasks of this process that can be given new tokens, by the `jti` of their last. */
export class RenewableTasks {
  readonly #entries = new Map<unknown, Set<Entry>>();

  constructor(private readonly admission: Admission) {}

  add(task: GuardedTask): Answered {
    const claims = decodeJwt(task.chain.at(-1) ?? "");
    if (!(RENEWAL_CLAIM in claims)) return () => undefined;
    const entry: Entry = { task, isRunning: () => Promise.resolve(true) };
    const siblings = this.#entries.get(claims.jti) ?? new Set();
    this.#entries.set(claims.jti, siblings.add(entry));
    const remove = (): void => {
      entry.isRunning = () => Promise.resolve(false);
      siblings.delete(entry);
      if (siblings.size === 0) this.#entries.delete(claims.jti);
    };
    const removeOnceExpired = (): void => {
      const leftS = expiryOf(task.chain) + RENEWAL_GRACE_S - now();
      if (leftS <= 0) return remove();
      setTimeout(removeOnceExpired, 1000 * Math.min(leftS, LONGEST_WAIT_S)).unref();
    };
    return (isRunning) => {
      if (!isRunning) return remove();
      entry.isRunning = isRunning;
      removeOnceExpired();
    };
  }

  /** A renewal is admitted as a message is. Throws if it is refused, and the task then keeps its old tokens. */
  async renew(renewal: unknown, user: string | undefined): Promise<RenewalOutcome> {
    const { chain, proof, jti, lineage } = readRenewal(renewal);
    const entries = [...(this.#entries.get(jti) ?? [])].filter(({ task }) => lineageOf(task.chain) === lineage);
    if (entries.length === 0) return "unknown";
    for (const entry of entries) {
      if (!(await entry.isRunning())) continue;
      const { id, context, narrow, traceparent } = entry.task;
      const envelope = { chain, proof, task: { id, context, actions: [] } };
      const { task: renewed } = await this.admission.admitTask({
        envelope,
        user,
        traceparent,
        narrow,
        webhook: undefined,
      });
      // In place, since each tool and hand-over of the task holds these very objects.
      if (expiryOf(chain) > expiryOf(entry.task.chain)) {
        entry.task.chain.splice(0, chain.length, ...chain);
        Object.assign(entry.task.effective ?? {}, renewed.effective);
      }
      return "renewed";
    }
    return "ended";
  }
}
