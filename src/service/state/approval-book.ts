import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { now } from "../../core/base/time.js";
import type { Account } from "../../core/facts/charge.js";
import type { ApprovalFact } from "../../core/facts/schemas.js";
import type { ApprovalChange, ApprovalState } from "./store.js";

/** A request that may need approval. */
export interface ApprovalNeed {
  /** Its lock guards the approvals under the chain's root. */
  root: Account;
  call: string;
  client: string;
  principal: string;
  ttlSeconds: number;
  showable: boolean;
}

/** What a denial asks a person about. */
export interface ApprovalRequest {
  rules: string[];
  show(): string;
}

/** The approvals of the roots that one transaction has locked. */
export class ApprovalBook {
  readonly #states: Map<string, ApprovalState>;
  readonly #changes = new Map<string, ApprovalChange>();

  constructor(states: readonly ApprovalState[]) {
    this.#states = new Map(states.map((state) => [state.id, state]));
  }

  get changes(): ApprovalChange[] {
    return [...this.#changes.values()];
  }

  /** `usedBefore` is the one that this same request used, if it is a repeat. */
  factsFor({ root, call, showable }: ApprovalNeed, usedBefore: ApprovalState | undefined): ApprovalFact {
    const live = this.#liveUnder(root.account);
    const ofCall = [...(usedBefore ? [usedBefore] : []), ...live].filter((state) => state.call === call);
    return {
      live: ofCall.map(({ id, status, rules, answered_by: by }) => ({ id, status, rules, answered_by: by })),
      pending_under_root: live.filter(({ status }) => status === "pending").length,
      showable,
    };
  }

  /** The pending approval of this call, which is made if there is none. */
  ask(need: ApprovalNeed, request: ApprovalRequest): { state: ApprovalState; isNew: boolean } {
    const { root, call, client, principal, ttlSeconds } = need;
    const { rules } = request;
    const pending = this.#liveUnder(root.account).find(
      (state) => state.status === "pending" && state.call === call && isDeepStrictEqual(state.rules, rules),
    );
    if (pending) {
      if (!pending.asked_by.includes(client)) this.#write({ ...pending, asked_by: [...pending.asked_by, client] });
      return { state: pending, isNew: false };
    }
    const time = now();
    const state: ApprovalState = {
      id: randomBytes(16).toString("hex"),
      root: root.account,
      call,
      rules,
      principal,
      status: "pending",
      created_at: time,
      expires_at: time + ttlSeconds,
      asked_by: [client],
    };
    this.#write(state, request.show());
    return { state, isNew: true };
  }

  /** Returns it as it was, unless it has been used already. */
  use(id: string): ApprovalState | undefined {
    const state = this.#states.get(id);
    if (state?.status !== "approved") return undefined;
    this.#write({ ...state, status: "used" });
    return state;
  }

  #liveUnder(root: string): ApprovalState[] {
    const time = now();
    return [...this.#states.values()].filter(
      (state) => state.root === root && state.status !== "used" && time < state.expires_at,
    );
  }

  #write(state: ApprovalState, shown = this.#changes.get(state.id)?.shown): void {
    this.#states.set(state.id, state);
    this.#changes.set(state.id, { state, shown });
  }
}
