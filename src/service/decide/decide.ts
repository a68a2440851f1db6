import { callerName } from "../../core/api/caller.js";
import type { DecideRequest, Verdict } from "../../core/api/types.js";
import { now } from "../../core/base/time.js";
import { findOutOfDate } from "../../core/chain/chain.js";
import { checkProof, type CheckedProof } from "../../core/chain/proof.js";
import type { Facts, Question } from "../../core/facts/question.js";
import type { ProofFact } from "../../core/facts/schemas.js";
import { listOf } from "../../core/policy/engine.js";
import { approvalNeedOf, approvalRequestOf } from "../approvals/call.js";
import type { Answer } from "../audit/record.js";
import { admissionOf } from "../state/admissions.js";
import type { Outcome, StateNeeds } from "../state/settlement.js";
import type { ClientConfig } from "../trust/clients.js";
import { grantsOf } from "./grants.js";
import { receiptOf } from "./repeats.js";
import type { Service } from "./service.js";
import { isOnlyObserved } from "./trial.js";

type Settled = Outcome & { verdict: Verdict; facts: Facts };

export interface RequestHeaders {
  idempotencyKey?: string;
  traceId?: string;
}

/** Verifies, finds the facts, has the policy judge them, and records it. Whatever throws is no allow. */
export async function decide(
  service: Service,
  client: ClientConfig,
  request: DecideRequest,
  { idempotencyKey, traceId }: RequestHeaders = {},
): Promise<Answer> {
  const { configured, store, ledger, log } = service;
  const { policy, chains, agents, resolver, endpoints, statuses } = configured;
  const { phase, audience, task, narrow, caller } = request;
  const question: Question = {
    client: client.id,
    phase,
    audience,
    task,
    narrow,
    caller,
    trace_id: traceId,
    target_url: request.target?.url,
  };
  // Nothing is spent on a decision that could not be recorded.
  log.requireWritable();

  const chain = await chains.verify(request.chain);
  const time = now();
  if ("refusal" in chain) {
    const verdict = policy.refuse(chain.refusal, chain.profile);
    return log.append({ time, question, chain: request.chain, verdict }, configured);
  }
  const outOfDate = findOutOfDate(chain, time, policy.settings.clock_tolerance_s);
  if (outOfDate)
    return log.append({ time, question, chain, verdict: policy.refuse(outOfDate, chain.profile) }, configured);

  const target =
    phase === "send" && request.target ? await endpoints.inspect(request.target, chain.profile, client.id) : undefined;
  const status = chain.tokens.some((token) => token.status !== undefined) ? await statuses.check(chain) : undefined;
  const listed = agents.namedIn(chain) ? await agents.check(chain) : undefined;
  const proof = request.proof && (await checkProof(request.proof, chain, phase, now()));
  const known = { proof: proofFact(proof, false), listed_agents: listed, statuses: status };
  const { resolutions, opens } = await resolver.resolve(task, grantsOf(policy, store, chain, question, known));
  const charges = policy.charges(chain, question, resolutions);
  const soFar: Facts = { now: now(), resolutions, opens, listed_agents: listed, target };
  const limits = policy.limits(chain, question, soFar);

  const validProof = proof && "use" in proof ? proof : undefined;
  const sender = caller && callerName(validProof?.key, caller.user);
  const needs: StateNeeds = {
    proof: validProof?.use,
    admission: sender === undefined ? undefined : admissionOf(audience, sender, chain, time),
    charges: [...listOf(charges), ...listOf(limits)],
    marks: policy.marksAccount(chain),
    approval: policy.mayNeedApproval(chain, question, soFar)
      ? approvalNeedOf(chain, question, soFar, configured.config.approvals.ttl_s)
      : undefined,
    debits: phase === "act",
  };
  const maySpend = (needs.proof ?? needs.approval) !== undefined || (needs.debits && needs.charges.length > 0);
  if (maySpend && idempotencyKey !== undefined) needs.receipt = receiptOf(client.id, idempotencyKey, request, time);
  // The time, the revocations and the totals are read last, so that no slow step above can leave them stale.
  const { verdict, facts, awaits } = await ledger.settle(
    needs,
    ({ revocations, replayed, repeated, spent, marks, approval }): Settled => {
      const facts: Facts = {
        now: now(),
        resolutions,
        opens,
        proof: proofFact(proof, replayed),
        listed_agents: listed,
        revocations: revocations.matching(chain),
        statuses: status,
        target,
        spent,
        marks,
        approval,
      };
      const verdict = policy.judge(chain, question, facts, charges, limits);
      if (repeated) verdict.repeated = true;
      if (isOnlyObserved(client, verdict)) verdict.enforced = false;
      const asks = verdict.needs_approval && approvalRequestOf(chain, { question, verdict, facts }, configured.masker);
      return { allow: verdict.allow, marks: verdict.marks, uses: verdict.approval?.id, asks, verdict, facts };
    },
  );
  if (awaits) verdict.approval = { id: awaits.state.id, expires_at: awaits.state.expires_at };
  if (awaits?.isNew) configured.notifier.announce(awaits.state);
  return log.append({ time: facts.now, question, chain, verdict, facts }, configured);
}

function proofFact(proof: CheckedProof | undefined, replayed: boolean): ProofFact | undefined {
  return proof && "use" in proof ? { key: proof.key, issuer_key: proof.issuer_key, replayed } : proof;
}
