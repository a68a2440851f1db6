import type { Action, Card, Constraint, Context, Decision, Jwk, Target } from "../../core/api/types.js";
import { isRecord } from "../../core/base/json.js";
import { extensionParams } from "../../core/card/view.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import {
  parseConstraints,
  requireKnownTypes,
  slotOf,
  toConstraint,
  withInherited,
  type Bound,
} from "../../core/grant/constraint.js";
import { generateKey } from "../../core/keys/signing-key.js";
import type { AgentClient } from "../client/agent-client.js";
import { DecisionUnavailable, refusalOf, type Refusal } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import { delegateWithoutChecking, prove } from "../mint/mint.js";
import type { Envelope } from "./protocol.js";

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

/** An agent that publishes no key gets a token bound to one that nobody keeps: it cannot pass the grant on. */
async function keyOf(card: Card): Promise<Jwk> {
  const keys = extensionParams(card)[0]?.keys;
  return Array.isArray(keys) && isRecord(keys[0]) ? (keys[0] as Jwk) : generateKey();
}

const beyondOwnNarrowing = (what: string): Refusal =>
  refusalOf(undefined, [
    { code: "not_narrower", message: `This agent's own narrowing does not let it hand on ${what}; grant less` },
  ]);

/** Mints the child of a task's chain and has the service judge it, with the connection that `target` describes. */
export async function handOver(
  client: AgentClient,
  current: GuardedTask,
  grant: HopGrant,
  target: Target & { card: Card; url: string },
): Promise<{ envelope: Envelope; decision: Decision }> {
  const { key } = client.agent;
  const given = boundsOf(grant);
  requireKnownTypes(given);
  const { to, scopes, ctx, ttlSeconds, actions = [] } = grant;
  const task = { id: current.id, context: { ...current.context, ...ctx }, actions };
  const recipient = { id: to, key: await keyOf(target.card), card: target.card };
  const { excessOver } = await import("../mint/local-policy.js");

  const send = async (
    constraints: Constraint[],
  ): Promise<{ chain: string[]; decision: Decision; boundsKept: boolean }> => {
    const chain = await delegateWithoutChecking({
      chain: current.chain,
      key,
      to: recipient,
      scopes,
      constraints,
      ctx,
      ttlSeconds,
    });
    const decision = await client.require({ phase: "send", chain, audience: to, task, narrow: current.narrow, target });
    if (!decision.effective)
      throw new DecisionUnavailable("The service's answer has no effective authority; check url");
    const { last, profile } = parseWithoutVerifying(chain);
    const excess = excessOver(decision.effective, last, profile);
    if (excess.scopes.length > 0) throw beyondOwnNarrowing(excess.scopes.join(", "));
    return { chain, decision, boundsKept: excess.bounds_kept };
  };

  // The receiver sees only the tokens, so whatever narrows this agent has to be written into the child.
  // `effective` is the child's grant met with every narrowing; if that is less, the child is minted once more.
  let sent = await send(withInherited(given, boundsOf(current.effective)).map(toConstraint));
  if (!sent.boundsKept) {
    const tighter = boundsOf(sent.decision.effective);
    // A token has room for one bound of each type on a key and scope.
    if (new Set(tighter.map(slotOf)).size === tighter.length) sent = await send(tighter.map(toConstraint));
    if (!sent.boundsKept) throw beyondOwnNarrowing("these constraints");
  }
  const { chain, decision } = sent;
  return { envelope: { v: 1, chain, task, proof: (await prove({ chain, key, url: target.url })).jwt }, decision };
}

/** One at a time, since an effective authority may have two bounds where a token can have one. */
function boundsOf({ constraints = [] }: { constraints?: Constraint[] } = {}): Bound[] {
  return constraints.flatMap((constraint) => parseConstraints([constraint], "intersect-v1"));
}
