import type { Action, UsableRequest, UsableScopes } from "../../core/api/types.js";
import { now } from "../../core/base/time.js";
import type { Question } from "../../core/facts/question.js";
import { GATES, POLICY_ERROR } from "../../core/policy/gates.js";
import { Resolver } from "../../core/resolve/resolver.js";
import type { ClientConfig } from "../trust/clients.js";
import type { Service } from "./service.js";
import { ENFORCED_GATES, isOnTrial } from "./trial.js";

/** Tells whoever lists tools which scopes a chain could use now. It allows nothing, spends nothing and is not logged. */
export async function findUsable(
  { configured, store }: Service,
  client: ClientConfig,
  { chain: texts, audience, context, narrow, scopes, addresses }: UsableRequest,
): Promise<UsableScopes> {
  const { policy, chains, agents, statuses } = configured;
  const chain = await chains.verify(texts);
  if ("refusal" in chain) return { usable: [], fault: GATES[chain.refusal.gate].fault, reasons: [chain.refusal] };
  const toAddresses = (addresses ?? []).map((resource): Action => ({ scope: "net:egress", resource, as: "address" }));
  const task = { context, actions: [...scopes.map((scope) => ({ scope })), ...toAddresses] };
  const question: Question = { client: client.id, phase: "act", audience, task, narrow };
  const { positions, reasons: found } = policy.usable(chain, question, {
    ...(await new Resolver(undefined).resolve(task, { paths: () => [], walkable: () => [] })),
    statuses: await statuses.check(chain),
    listed_agents: await agents.check(chain),
    revocations: store.revocations().matching(chain),
    now: now(),
  });
  // A client on trial goes ahead with whatever is denied, so it is shown all that it may then use.
  const isObserved =
    isOnTrial(client) && found.every(({ gate, code }) => !ENFORCED_GATES.includes(gate) && code !== POLICY_ERROR);
  const reasons = isObserved ? [] : found;
  const held = new Set(isObserved ? task.actions.keys() : positions);
  return {
    usable: scopes.filter((_, index) => held.has(index)),
    addresses: addresses?.filter((_, index) => held.has(scopes.length + index)),
    fault: reasons[0] && GATES[reasons[0].gate].fault,
    reasons,
  };
}
