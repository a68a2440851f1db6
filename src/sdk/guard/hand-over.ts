import { isDeepStrictEqual } from "node:util";
import type { Action, Card, Constraint, Context, Decision, Jwk, Target } from "../../core/api/types.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { toHop } from "../../core/chain/token.js";
import { isRecord } from "../../core/base/json.js";
import { extensionParams } from "../../core/card/view.js";
import { generateKey } from "../../core/keys/signing-key.js";
import { refusalOf } from "../client/errors.js";
import type { Hopgate } from "../client/hopgate.js";
import { delegateWithoutChecking, prove } from "../mint/mint.js";
import type { Envelope } from "../a2a/wire.js";

/** What one message hands to its receiver. */
export interface HopGrant {
  /** The agent that must be at the other end. */
  to: string;
  scopes: string[];
  /** Tighter bounds. The task's own are inherited. */
  constraints?: Constraint[];
  /** Pins more of the context. */
  ctx?: Context;
  /** 300 unless given, and never past the task's own chain. */
  ttlSeconds?: number;
  /** What the receiver is expected to do, so that both sides can refuse before it starts. */
  actions?: Action[];
}

const slotOf = (constraint: Constraint): string => JSON.stringify([constraint.key, Object.keys(constraint).sort()]);
const sameBounds = (a: Constraint[], b: Constraint[]): boolean =>
  a.length === b.length && a.every((one) => b.some((other) => isDeepStrictEqual(one, other)));

/** An agent that publishes no key gets a token bound to one that nobody keeps: it cannot pass the grant on. */
async function keyOf(card: Card): Promise<Jwk> {
  const keys = extensionParams(card)[0]?.keys;
  return Array.isArray(keys) && isRecord(keys[0]) ? (keys[0] as Jwk) : generateKey();
}

/** Mints the child of the current task's chain and has the service judge it, with the connection that `target` describes. */
export async function handOver(
  gate: Hopgate,
  grant: HopGrant,
  target: Target & { card: Card; url: string },
): Promise<{ envelope: Envelope; decision: Decision }> {
  const { task: current, agent } = gate;
  if (!current)
    throw refusalOf("DelegationUnprovable", [
      {
        code: "chain_incomplete",
        message: "There is no chain to delegate from; send from a guarded handler, or inside gate.run()",
      },
    ]);
  const { to, scopes, ctx, ttlSeconds, actions = [] } = grant;
  const task = { id: current.id, context: { ...current.context, ...ctx }, actions };
  const recipient = { id: to, key: await keyOf(target.card), card: target.card };
  const given = new Set(grant.constraints?.map(slotOf));
  let constraints = [
    ...(grant.constraints ?? []),
    ...(current.effective?.constraints.filter((bound) => !given.has(slotOf(bound))) ?? []),
  ];

  // The receiver sees only the tokens, so whatever narrows this agent has to be written into the child.
  // `effective` is the child's grant met with every narrowing; if that is less, the child is minted once more.
  for (let attempt = 1; ; attempt++) {
    const chain = await delegateWithoutChecking({
      chain: current.chain,
      key: agent.key,
      to: recipient,
      scopes,
      constraints,
      ctx,
      ttlSeconds,
    });
    const decision = await gate.require({ phase: "send", chain, audience: to, task, narrow: current.narrow, target });
    const child = toHop(parseWithoutVerifying(chain).last);
    const { scopes: held = [], constraints: bounds = [] } = decision.effective ?? {};
    const beyond = child.scopes.filter((scope) => !held.includes(scope));
    if (beyond.length === 0 && sameBounds(child.constraints, bounds)) {
      return {
        envelope: { v: 1, chain, task, proof: (await prove({ chain, key: agent.key, url: target.url })).jwt },
        decision,
      };
    }
    if (beyond.length > 0 || attempt === 2 || new Set(bounds.map(slotOf)).size < bounds.length) {
      const what = beyond.length > 0 ? beyond.join(", ") : "these constraints";
      throw refusalOf(undefined, [
        { code: "not_narrower", message: `This agent's own narrowing does not let it hand on ${what}; grant less` },
      ]);
    }
    constraints = bounds;
  }
}
