// The call that an approval is for: its digest, which binds the approval to it, and what an approver is shown of it.
import type { Approval, Verdict } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import type { Chain } from "../../core/chain/chain.js";
import { toHop } from "../../core/chain/token.js";
import type { Facts, Question } from "../../core/facts/question.js";
import { jcs } from "../../core/keys/jcs.js";
import { APPROVAL_REQUIRED, codesOf } from "../../core/policy/approvals.js";
import { rootAccountOf } from "../../core/policy/marks.js";
import type { Masker } from "../audit/mask.js";
import type { ApprovalNeed, ApprovalRequest } from "../state/approval-book.js";

/** An approver sees all of a call, so one that is larger is not asked about. */
const MAX_CALL_LENGTH = 128 << 10;

export type ShownCall = Pick<
  Approval,
  "phase" | "holder" | "agents" | "context" | "target" | "grant" | "actions" | "resolved" | "rules" | "masked"
>;

export function approvalNeedOf(chain: Chain, question: Question, facts: Facts, ttlSeconds: number): ApprovalNeed {
  const { phase, client, task } = question;
  const { holder, holderKey, scopes, constraints } = chain.last;
  const touched = facts.resolutions.map(({ reaches, abridged, aliases }) => [abridged ?? reaches, aliases]);
  // A hand-over is minted anew each time, so it is known by what it grants and not by its token.
  const grant = phase === "send" ? [scopes, constraints] : null;
  const call = jcs([
    phase,
    holder,
    holderKey,
    grant,
    task.context ?? {},
    facts.target?.url,
    task.actions,
    facts.opens,
    touched,
  ]);
  return {
    root: rootAccountOf(chain, "approvals"),
    call: sha256(call),
    client,
    principal: chain.root.sub,
    ttlSeconds,
    showable: call.length <= MAX_CALL_LENGTH,
  };
}

/** Undefined unless the verdict is that a person must be asked. */
export function approvalRequestOf(
  chain: Chain,
  judged: { question: Question; verdict: Verdict; facts: Facts },
  masker: Masker,
): ApprovalRequest | undefined {
  const { needs_approval: rules, reasons } = judged.verdict;
  if (!rules || reasons[0]?.code !== APPROVAL_REQUIRED) return undefined;
  const show = (): string => {
    const masked = masker.mask(judged, chain.tokens);
    const { question, verdict, facts } = masked;
    const { scopes, constraints } = masker.maskHop(toHop(chain.last));
    return JSON.stringify({
      phase: question.phase,
      holder: chain.last.holder,
      agents: chain.tokens.map(({ holder }) => holder),
      context: question.task.context,
      target: facts?.target?.url ?? undefined,
      grant: question.phase === "send" ? { scopes, constraints } : undefined,
      actions: question.task.actions,
      resolved: facts?.opens ?? [],
      rules: verdict.needs_approval ?? [],
      masked: masked !== judged,
    } satisfies ShownCall);
  };
  return { rules: codesOf(rules), show };
}
