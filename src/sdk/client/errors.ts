import type { Decision, Fault, Reason } from "../../core/api/types.js";

/** A reason, of the service's or the SDK's own. */
export type Cause = Pick<Reason, "code" | "message"> & Partial<Reason>;

export interface RefusalDetails {
  decision?: Decision;
  decisionId?: string;
  codes: string[];
  reasons?: Cause[];
  cause?: unknown;
}

/** The work must not go ahead. Every error that stands for a refusal is one of its subclasses. */
export class Refusal extends Error {
  /** The service's answer. Absent if the SDK itself refused, or another agent's guard did. */
  readonly decision: Decision | undefined;
  /** The id under which whoever refused has logged it. */
  readonly decisionId: string | undefined;
  /** The reasons' codes, such as `not_narrower`. */
  readonly codes: string[];
  /** Empty if no decision was had, or another agent's guard refused. */
  readonly reasons: Cause[];

  constructor(
    message: string,
    { decision, decisionId = decision?.decision_id, codes, reasons = [], cause }: RefusalDetails,
  ) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = new.target.name;
    this.decision = decision;
    this.decisionId = decisionId;
    this.codes = codes;
    this.reasons = reasons;
  }
}

/** A token or a proof does not verify, or the actor is not proven. */
export class AttestationInvalid extends Refusal {}

/** The intersection of the grants cannot be proved. */
export class DelegationUnprovable extends Refusal {}

/** The chain is sound, and does not allow this. */
export class DelegationRefused extends Refusal {}

/** The endpoint is not shown to be the agent that the token is for. */
export class DelegationAuthorityError extends Refusal {}

/** No decision was had: the service was unreachable, too slow or failing, or it rejected the request. */
export class DecisionUnavailable extends Refusal {
  constructor(
    message: string,
    /** The service's HTTP status, if it answered. */
    readonly status?: number,
    cause?: unknown,
  ) {
    super(message, { codes: ["decision_unavailable"], cause });
  }
}

const BY_FAULT: Record<Fault, typeof Refusal> = {
  AttestationInvalid,
  DelegationUnprovable,
  DelegationRefused,
  DelegationAuthorityError,
};

export function refusalFor(fault: string | undefined, message: string, details: RefusalDetails): Refusal {
  if (fault === DecisionUnavailable.name) return new DecisionUnavailable(message, undefined, details.cause);
  return new (fault !== undefined && Object.hasOwn(BY_FAULT, fault) ? BY_FAULT[fault as Fault] : DelegationRefused)(
    message,
    details,
  );
}

export function refusalOf(fault: string | undefined, reasons: Cause[], decision?: Decision): Refusal {
  return refusalFor(fault, [...new Set(reasons.map(({ message }) => message))].join(". "), {
    decision,
    reasons,
    codes: [...new Set(reasons.map(({ code }) => code))],
  });
}
