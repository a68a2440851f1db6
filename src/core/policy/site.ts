import type { ApprovalRule, Phase, Verdict, Warning } from "../api/types.js";
import { Host, type Printer } from "../builtins/host.js";
import type { ChainMemory } from "../chain/memory.js";
import { approvalRulesOf, judgeApproval } from "./approvals.js";
import type { Bundle } from "./bundle.js";
import { Engine, EvaluationError } from "./engine.js";
import { Findings, POLICY_ERROR } from "./gates.js";
import type { LimitBalance } from "./input.js";
import { judgeLimits, limitBalancesOf, type Draw } from "./limits.js";
import { LocalClock } from "./local-clock.js";
import { newMarks } from "./marks.js";
import type { Settings } from "./settings.js";
import { siteInputMaker, type SiteFacts } from "./site-input.js";

export type SiteOutcome = Pick<Verdict, "warnings" | "marks" | "needs_approval" | "approval"> & {
  limits?: LimitBalance[];
};

interface Surroundings {
  /** The shipped gates and any edited ones, each of which judges the totals and approvals that the rules ask for. */
  gates: readonly Engine[];
  memory: ChainMemory;
  print: Printer | undefined;
}

/** A team's own rules. They run in a module of their own, so nothing in them can change what a gate says. */
export class SiteRules {
  readonly #engine: Engine;
  readonly #gates: readonly Engine[];
  readonly #clock: LocalClock;
  readonly #makeInput: (from: SiteFacts) => string;

  constructor(
    wasm: Uint8Array<ArrayBuffer>,
    private readonly bundle: Bundle,
    settings: Settings,
    { gates, memory, print }: Surroundings,
  ) {
    this.#gates = gates;
    this.#engine = new Engine(new WebAssembly.Module(wasm), settings, {
      data: bundle.data,
      host: new Host(print),
    });
    this.#makeInput = siteInputMaker(bundle.inputs, memory);
    this.#clock = new LocalClock(bundle.time_zones);
  }

  /** The entries of `limit`. They are asked before the store is, so they cannot depend on marks. */
  limits(from: Omit<SiteFacts, "clock" | "marks">): unknown {
    return this.#engine.evaluate("limits", this.#makeInput({ ...from, marks: [], clock: this.#clock }));
  }

  /** Whether a policy with no marks wants this request approved. */
  needsApproval(from: Omit<SiteFacts, "clock" | "marks">): boolean {
    return (
      this.#approvalRules(this.#makeInput({ ...from, marks: [], clock: this.#clock }), from.question.phase).length > 0
    );
  }

  /** Adds the site gate's verdict, and returns what else the rules found. Its marks and approval take effect only on an allow. */
  judge(
    { chain, question, facts, effective, actsFor }: Omit<SiteFacts, "clock" | "marks">,
    draws: Draw[] | EvaluationError,
    findings: Findings,
  ): SiteOutcome {
    const inputWith = (marks: string[]): string =>
      this.#makeInput({ chain, question, facts, effective, actsFor, marks, clock: this.#clock });
    const known = facts.marks ?? [];
    let input = inputWith(known);
    let marks: string[] | undefined;
    if (this.bundle.sets.includes("mark")) {
      if (!facts.marks) throw new EvaluationError("the root's marks are not known");
      const added = newMarks(this.#engine.evaluate("marks", input), known);
      if (added.length > 0) {
        marks = added;
        input = inputWith([...known, ...added].sort());
      }
    }
    findings.addVerdict(
      "site",
      this.#ask("denials", input, "The policy failed at the site gate, so the request is denied"),
    );
    const outcome: SiteOutcome = {
      marks,
      warnings: this.bundle.sets.includes("warn") ? this.#warnings(input) : undefined,
    };
    if (draws instanceof EvaluationError) throw draws;
    if (draws.length > 0) {
      outcome.limits = limitBalancesOf(draws, facts.spent ?? {});
      for (const gate of this.#gates) findings.addMissing(judgeLimits(gate, question.phase, outcome.limits));
    }
    // Nobody is asked about a request that something else denies.
    if (!this.bundle.sets.includes("needs_approval") || findings.reasons.length > 0) return outcome;
    const rules = this.#approvalRules(input, question.phase);
    if (rules.length === 0) return outcome;
    const verdicts = this.#gates.map((gate) => judgeApproval(gate, question.client, rules, facts.approval));
    for (const { reasons } of verdicts) findings.addMissing(reasons);
    return { ...outcome, needs_approval: rules, approval: verdicts[0]?.approval };
  }

  #approvalRules(input: string, phase: Phase): ApprovalRule[] {
    return phase === "receive" ? [] : approvalRulesOf(this.#engine.evaluate("approvals", input), phase);
  }

  #warnings(input: string): Warning[] | undefined {
    const warned = new Findings();
    warned.addVerdict(
      "site",
      this.#ask("warnings", input, "A rule that warns failed, and would deny if it were enforced"),
    );
    const warnings = warned.listReasons().map(({ code, hop, action, message }) => ({ code, hop, action, message }));
    return warnings.length > 0 ? warnings : undefined;
  }

  #ask(entry: "denials" | "warnings", input: string, onFailure: string): unknown {
    try {
      const items = this.#engine.evaluate(entry, input);
      return Array.isArray(items) && items.length === 0 ? "pass" : items;
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      return [{ code: POLICY_ERROR, message: `${onFailure}; tell its owners: ${error.message}` }];
    }
  }
}
