import type { Fault, Gate, GateStatus, Reason, Verdict } from "../api/types.js";
import { packagePath, readJson } from "../base/files.js";

const MAX_REASONS = 50;

/** Written by the build from policies/endpoint/checklist.rego. */
export const ENDPOINT_CHECKS = readJson(packagePath("policies/schemas/endpoint-checks.json")) as {
  code: string;
  title: string;
}[];
export const ENDPOINT_CODES = ENDPOINT_CHECKS.map(({ code }) => code);

/** The gates in the order that an answer lists them, each with its fault and its codes in their order. */
export const GATES: Record<Gate, { fault: Fault; codes: readonly string[] }> = {
  verification: {
    fault: "AttestationInvalid",
    codes: [
      "malformed",
      "duplicate_member",
      "non_finite",
      "non_canonical",
      "signature_invalid",
      "par_hash_mismatch",
      "issuer_mismatch",
      "principal_altered",
      "expired",
    ],
  },
  intersection: {
    fault: "DelegationUnprovable",
    codes: [
      "chain_incomplete",
      "algorithm_unsupported",
      "card_digest_missing",
      "transcript_mismatch",
      "card_changed",
      "card_cannot_honor",
    ],
  },
  holder: { fault: "AttestationInvalid", codes: ["holder_binding_failed"] },
  depth: { fault: "DelegationRefused", codes: ["depth_invalid", "delegation_not_permitted"] },
  attenuation: { fault: "DelegationRefused", codes: ["not_narrower", "expired", "issuer_not_authorized"] },
  freshness: { fault: "DelegationRefused", codes: ["revoked", "status_unknown"] },
  context: { fault: "DelegationRefused", codes: ["audience_mismatch", "context_drift"] },
  scope: {
    fault: "DelegationRefused",
    codes: ["scope_not_granted", "unresolvable", "ceiling_exceeded", "argument_missing", "unknown_constraint"],
  },
  endpoint: { fault: "DelegationAuthorityError", codes: ENDPOINT_CODES },
  site: { fault: "DelegationRefused", codes: [] },
};

/** Any gate gives this when its rules fail to run, or neither pass nor say why. */
export const POLICY_ERROR = "policy_error";

const GATE_ORDER = Object.keys(GATES) as Gate[];

/** Collects what the gates say. Only "pass" passes: anything that it does not recognise denies. */
export class Findings {
  readonly gates: Record<Gate, GateStatus> = {
    verification: "not_checked",
    intersection: "not_checked",
    holder: "not_checked",
    depth: "not_checked",
    attenuation: "not_checked",
    freshness: "not_checked",
    context: "not_checked",
    scope: "not_checked",
    endpoint: "not_checked",
    site: "not_checked",
  };
  readonly reasons: Reason[] = [];

  /** A gate that gives more than one verdict, as at each hop, fails if it ever does. */
  addVerdict(gate: Gate, verdict: unknown): void {
    if (verdict === "pass") {
      if (this.gates[gate] === "not_checked") this.gates[gate] = "pass";
    } else if (Array.isArray(verdict) && verdict.length > 0) {
      for (const reason of verdict.map((item) => toReason(gate, item)).sort(compareReasons)) this.refuse(reason);
    } else {
      this.failToRun(gate, "it neither passed nor gave a reason");
    }
  }

  refuse(reason: Reason): void {
    this.gates[reason.gate] = "fail";
    this.reasons.push(reason);
  }

  /** Adds those of a second judgement's reasons that the first did not give. */
  addMissing(reasons: readonly Reason[]): void {
    const known = new Set(this.reasons.map((reason) => JSON.stringify(reason)));
    for (const reason of reasons) if (!known.has(JSON.stringify(reason))) this.refuse(reason);
  }

  failToRun(gate: Gate, cause: string): void {
    this.refuse({
      code: POLICY_ERROR,
      gate,
      message: `The policy failed at the ${gate} gate, so the request is denied; tell its owners: ${cause}`,
    });
  }

  conclude(): Pick<Verdict, "allow" | "fault" | "reasons" | "gates"> {
    const { gates } = this;
    if (this.reasons.length === 0) {
      const passed = [
        gates.verification,
        gates.intersection,
        gates.holder,
        gates.depth,
        gates.attenuation,
        gates.freshness,
        gates.context,
      ].every((status) => status === "pass");
      if (passed) return { allow: true, reasons: [], gates };
      this.failToRun(GATE_ORDER.find((gate) => gates[gate] === "not_checked") ?? "verification", "it was not asked");
    }
    const reasons = this.listReasons();
    return { allow: false, fault: GATES[(reasons[0] as Reason).gate].fault, reasons, gates };
  }

  /** In the order of the gates. When there are too many, each code still shows at least once. */
  listReasons(): Reason[] {
    const ordered = this.reasons.toSorted((a, b) => GATE_ORDER.indexOf(a.gate) - GATE_ORDER.indexOf(b.gate));
    if (ordered.length <= MAX_REASONS) return ordered;
    const firstOfEachCode = new Map<string, Reason>();
    for (const reason of ordered) {
      const rule = `${reason.gate}/${reason.code}`;
      if (!firstOfEachCode.has(rule)) firstOfEachCode.set(rule, reason);
    }
    const byPriority = new Set([...firstOfEachCode.values(), ...ordered]);
    const kept = new Set([...byPriority].slice(0, MAX_REASONS));
    return ordered.filter((reason) => kept.has(reason));
  }
}

/** A site rule may deny with anything, and that still denies. */
export function toReason(gate: Gate, item: unknown): Reason {
  const { code, message, hop, action } = (typeof item === "string" ? { message: item } : (item ?? {})) as Record<
    string,
    unknown
  >;
  return {
    code: typeof code === "string" && code !== "" ? code : "denied",
    gate,
    ...(Number.isInteger(hop) && { hop: hop as number }),
    ...(Number.isInteger(action) && { action: action as number }),
    message:
      typeof message === "string" && message !== "" ? message : "A rule denies this request, and gives no message",
  };
}

/** A Rego set has no order. */
function compareReasons(a: Reason, b: Reason): number {
  const { codes } = GATES[a.gate];
  const byText = a.code + a.message < b.code + b.message ? -1 : 1;
  return (
    (a.action ?? Infinity) - (b.action ?? Infinity) ||
    codes.indexOf(a.code) - codes.indexOf(b.code) ||
    (a.hop ?? 0) - (b.hop ?? 0) ||
    byText
  );
}
