import type { ApprovalRule, Phase, Reason } from "../api/types.js";
import { isRecord } from "../base/json.js";
import type { ApprovalFact } from "../facts/schemas.js";
import { EvaluationError, type Engine } from "./engine.js";
import { Findings, toReason } from "./gates.js";

export const APPROVAL_REQUIRED = "approval_required";
export const APPROVAL_CODES = [APPROVAL_REQUIRED, "approval_rejected", "approval_unavailable"];

const MAX_RULES = 50;

function phaseOf(item: unknown): unknown {
  const phase = isRecord(item) && "phase" in item ? item.phase : "act";
  // An entry for no phase would never be asked.
  if (phase !== "act" && phase !== "send")
    throw new EvaluationError('the phase in needs_approval must be "act" or "send"');
  return phase;
}

/** The entries of `needs_approval` that are asked in `phase`. */
export function approvalRulesOf(items: unknown, phase: Phase): ApprovalRule[] {
  if (!Array.isArray(items)) throw new EvaluationError("needs_approval is no set");
  const rules = items.filter((item) => phaseOf(item) === phase).map((item) => toReason("site", item));
  if (rules.length > MAX_RULES) throw new EvaluationError(`needs_approval may have ${MAX_RULES} entries at most`);
  return rules
    .map(({ code, message }) => ({ code, message }))
    .sort((a, b) => (a.code + a.message < b.code + b.message ? -1 : 1));
}

/** An approval holds only for the rules that asked for it. */
export const codesOf = (rules: readonly ApprovalRule[]): string[] => [...new Set(rules.map(({ code }) => code))].sort();

/** The approval that lets a request through, or why there is none. */
export function judgeApproval(
  gates: Engine,
  client: string,
  rules: readonly ApprovalRule[],
  found: ApprovalFact | undefined,
): { approval?: { id: string }; reasons: Reason[] } {
  if (!found) throw new EvaluationError("its approvals are not known; ask again");
  const approval = { ...found, rules: codesOf(rules), messages: rules.map(({ message }) => message) };
  const verdict = gates.evaluate("approved", { client, approval });
  if (isRecord(verdict) && typeof verdict.approved === "string")
    return { approval: { id: verdict.approved }, reasons: [] };
  const findings = new Findings();
  // A pass that names no approval would use none up.
  findings.addVerdict("site", verdict === "pass" ? undefined : verdict);
  return { reasons: findings.reasons };
}
