import type { Action, Card, Constraint, Context, Decision, Jwk, Target, Task } from "../../core/api/types.js";
import { isRecord } from "../../core/base/json.js";
import { EXTENSION_REVISION } from "../../core/card/protocol.js";
import { extensionParams, revisionOf } from "../../core/card/view.js";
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

/** The connection that a hop will be written on, and the card that its token pins. */
export type HopTarget = Target & { card: Card; url: string };

/** A hop that the service has allowed. */
export interface HandedOver {
  envelope: Envelope & { proof: string };
  decision: Decision;
  expiresAt: number;
}

interface JudgedHop extends Omit<HandedOver, "envelope"> {
  chain: string[];
  boundsKept: boolean;
}

async function judgeHop(
  client: AgentClient,
  { narrow, traceparent }: GuardedTask,
  chain: string[],
  task: Task,
  target: HopTarget,
): Promise<JudgedHop> {
  const { excessOver } = await import("../mint/local-policy.js");
  const { last, profile } = parseWithoutVerifying(chain);
  const decision = await client.enforce(
    { phase: "send", chain, audience: last.holder, task, narrow, target },
    { traceparent },
  );
  if (!decision.allow) return { chain, decision, expiresAt: last.exp, boundsKept: true };
  if (!decision.effective) throw new DecisionUnavailable("The service's answer has no effective authority; check url");
  const excess = excessOver(decision.effective, last, profile);
  if (excess.scopes.length > 0) throw beyondOwnNarrowing(excess.scopes.join(", "));
  return { chain, decision, expiresAt: last.exp, boundsKept: excess.bounds_kept };
}

async function withProof(client: AgentClient, hop: JudgedHop, task: Task, { url }: HopTarget): Promise<HandedOver> {
  const { chain, decision, expiresAt, boundsKept } = hop;
  if (!boundsKept) throw beyondOwnNarrowing("these constraints");
  const { jwt: proof } = await prove({ chain, key: client.agent.key, url });
  return { envelope: { v: 1, chain, task, proof }, decision, expiresAt };
}

/** Mints the child of a task's chain and has the service judge it. */
export async function handOver(
  client: AgentClient,
  current: GuardedTask,
  grant: HopGrant,
  target: HopTarget,
): Promise<HandedOver> {
  const { key } = client.agent;
  const given = boundsOf(grant);
  requireKnownTypes(given);
  const { to, scopes, ctx, ttlSeconds, actions = [] } = grant;
  const task = { id: current.id, context: { ...current.context, ...ctx }, actions };
  const recipient = { id: to, key: await keyOf(target.card), card: target.card };

  const send = async (constraints: Constraint[]): Promise<JudgedHop> => {
    const options = { chain: current.chain, key, to: recipient, scopes, constraints, ctx, ttlSeconds };
    return judgeHop(client, current, await delegateWithoutChecking(options, takesRenewals(target.card)), task, target);
  };

  // The receiver sees only the tokens, so whatever narrows this agent has to be written into the child.
  // `effective` is the child's grant met with every narrowing; if that is less, the child is minted once more.
  let sent = await send(withInherited(given, boundsOf(current.effective)).map(toConstraint));
  if (!sent.boundsKept) {
    const tighter = boundsOf(sent.decision.effective);
    // A token has room for one bound of each type on a key and scope.
    if (new Set(tighter.map(slotOf)).size === tighter.length) sent = await send(tighter.map(toConstraint));
  }
  return withProof(client, sent, task, target);
}

/** Has the service judge a renewal of what `handOver` sent. Its actions were judged then, and may be done by now. */
export async function handOverAgain(
  client: AgentClient,
  current: GuardedTask,
  { chain, task: first }: Pick<Envelope, "chain" | "task">,
  target: HopTarget,
): Promise<HandedOver> {
  const task = { ...first, actions: [] };
  return withProof(client, await judgeHop(client, current, chain, task, target), task, target);
}

export const takesRenewals = (card: Card): boolean => revisionOf(card) >= EXTENSION_REVISION;

/** One at a time, since an effective authority may have two bounds where a token can have one. */
function boundsOf({ constraints = [] }: { constraints?: Constraint[] } = {}): Bound[] {
  return constraints.flatMap((constraint) => parseConstraints([constraint], "intersect-v1"));
}
