// A refusal in words for a model. It is told what it can act on, and nothing of how the agent or the service is set up.
import type { Decision, Reason } from "../../core/api/types.js";
import { DecisionUnavailable, type Cause, type Refusal } from "../client/errors.js";

/** What a tool returns in place of its result. It is plain JSON, to hand to the model. */
export interface Denial {
  denied: true;
  /** One paragraph: what was refused, why, and what to do. */
  message: string;
  reasons: Pick<Reason, "code" | "message">[];
  /** True if the same call may succeed later, because no decision was had. */
  retryable: boolean;
  decision_id?: string;
  /** A person has been asked, and the same call is allowed once if they approve. */
  approval?: Decision["approval"];
}

interface Told {
  code: string;
  message: string;
  /** Another call might be allowed. */
  canChange: boolean;
}

/** A message is its cause and its remedies, between semicolons. One that names a setting or an option is an operator's. */
const NAMES_SETTING = /`(arguments|scope|at|omit)`|filesystem_roots|as: "/;

const NOT_SET_UP = "This agent is not set up to act for this task";
const ABOUT_AUTHORITY = new Map([
  ["expired", "This task's authority has expired"],
  ["revoked", "This task's authority has been revoked"],
  ["status_unknown", "This task's authority cannot be confirmed"],
]);

function withoutSettings(message: string): string {
  const [cause = "", ...remedies] = message.split("; ");
  if (NAMES_SETTING.test(cause)) return "That file cannot be checked, so it cannot be used";
  return [cause, ...remedies.filter((remedy) => !NAMES_SETTING.test(remedy))].join("; ");
}

function tellReason({ gate, code, message }: Cause): Told {
  if (code === "policy_error")
    return { code, message: "A rule could not judge this call; check each argument's type and form", canChange: true };
  if (gate === "site") return { code, message, canChange: true };
  if (gate === "scope") return { code, message: withoutSettings(message), canChange: true };
  return { code, message: ABOUT_AUTHORITY.get(code) ?? NOT_SET_UP, canChange: false };
}

const isRetryable = (refusal: Refusal): boolean =>
  refusal instanceof DecisionUnavailable &&
  (refusal.status === undefined || refusal.status === 429 || refusal.status >= 500);

function tellOutage(outage: DecisionUnavailable): Told {
  const code = "decision_unavailable";
  if (outage.status === 413) return { code, message: "The arguments are too large to be judged", canChange: true };
  const aboutCall = outage.status === 400 && /task\.actions.*|The body has .*/s.exec(outage.message)?.[0];
  if (aboutCall) return { code, message: `The call cannot be judged: ${aboutCall}`, canChange: true };
  return { code, message: isRetryable(outage) ? "No decision could be had" : NOT_SET_UP, canChange: false };
}

function tell(refusal: Refusal): Told[] {
  if (refusal instanceof DecisionUnavailable) return [tellOutage(refusal)];
  return refusal.reasons.map(tellReason);
}

function adviceFor(told: Told[], retryable: boolean, awaitsApproval: boolean): string {
  if (awaitsApproval) return "Say that you are waiting, and make exactly the same call once they have answered.";
  if (retryable) return "You may try again shortly.";
  return told.every(({ canChange }) => canChange)
    ? "The same call will be refused again: change it, or report that the task needs more authority."
    : "No change to the call will help: stop, and report this.";
}

/** Each of a hundred refused paths would list again what the task may use. */
function withoutRepeats(told: Told[]): string {
  const said = new Set<string>();
  const sentences = told.map(({ message }) => {
    const clauses = message.split("; ").filter((clause) => !said.has(clause));
    for (const clause of clauses) said.add(clause);
    return clauses.join("; ");
  });
  return sentences.filter(Boolean).join(". ");
}

export function toDenial(tool: string, refusal: Refusal): Denial {
  const told = tell(refusal);
  const approval = refusal.decision?.approval;
  const retryable = isRetryable(refusal);
  return {
    denied: true,
    message: `${tool} was not run. ${withoutRepeats(told)}. ${adviceFor(told, retryable, approval !== undefined)}`,
    reasons: told.map(({ code, message }) => ({ code, message })),
    retryable,
    decision_id: refusal.decisionId,
    ...(approval && { approval }),
  };
}

/** The refusal says something that the model is not told. */
export function hasAdviceForOperator(refusal: Refusal): boolean {
  return tell(refusal).some(({ message }, index) => message !== refusal.reasons[index]?.message);
}
