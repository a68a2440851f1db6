import { isDeepStrictEqual } from "node:util";
import type { Gate, Profile, Reason, Verdict, Waiver } from "../api/types.js";
import { isRecord } from "../base/json.js";
import { Host, type Printer } from "../builtins/host.js";
import { findOutOfDate, type Chain } from "../chain/chain.js";
import { ChainMemory } from "../chain/memory.js";
import type { Account, Charge } from "../facts/charge.js";
import type { Facts, Question } from "../facts/question.js";
import type { Resolution } from "../facts/resolution.js";
import type { ScopeSet } from "../grant/scope.js";
import { APPROVAL_CODES } from "./approvals.js";
import { balancesOf, chargesOf, remainingOf } from "./budgets.js";
import { builtInBundle, revisionOf, type Bundle } from "./bundle.js";
import { Engine, EvaluationError } from "./engine.js";
import { Findings, GATES, POLICY_ERROR } from "./gates.js";
import { HOP_GATES, HopJudge, toEffective } from "./hops.js";
import type { Authority, Balance } from "./input.js";
import { drawsOf, remainingLimits, TOO_MANY_TOTALS, type Draw } from "./limits.js";
import { rootAccountOf } from "./marks.js";
import { actionInputs, chainInput, RequestInputs } from "./request-input.js";
import type { Settings } from "./settings.js";
import type { SiteFacts } from "./site-input.js";
import { SiteRules, type SiteOutcome } from "./site.js";

const OWN_CODES = [POLICY_ERROR, TOO_MANY_TOTALS, ...APPROVAL_CODES];

export interface PolicyOptions {
  memory?: ChainMemory;
  /** Gets what the team's rules print. */
  print?: Printer;
  /** Keeps what the edited gates remember of a chain apart from what the shipped ones do. */
  name?: "shipped" | "edited";
}

/** One compiled policy under one set of settings. It puts facts to Rego and reads the verdicts; it has no rules of its own. */
export class Policy {
  readonly revision: string;
  readonly #engine: Engine;
  readonly #memory: ChainMemory;
  readonly #hops: HopJudge;
  /** Its reasons are added to the shipped gates', and nothing else of its answer is used. */
  readonly #edited: Policy | undefined;
  readonly #site: SiteRules | undefined;
  readonly #inputs: RequestInputs;
  readonly #literals: Set<string>;

  constructor(
    readonly bundle: Bundle,
    readonly settings: Settings,
    readonly options: PolicyOptions = {},
  ) {
    const { memory = new ChainMemory(), print, name = "shipped" } = options;
    const { wasm, site, edited_gates: edited } = bundle;
    this.revision = revisionOf(bundle);
    this.#memory = memory;
    this.#inputs = new RequestInputs(settings, memory, name);
    this.#engine = new Engine(
      new WebAssembly.Module(wasm),
      settings,
      name === "edited" ? { host: new Host(print) } : {},
    );
    this.#hops = new HopJudge(this.#engine, memory, name);
    this.#edited =
      edited && new Policy({ ...builtInBundle(), wasm: edited }, settings, { memory, print, name: "edited" });
    const gates = this.#edited ? [this.#engine, this.#edited.#engine] : [this.#engine];
    this.#site = site && new SiteRules(site, bundle, settings, { gates, memory, print });
    this.#literals = new Set(bundle.literals);
  }

  /** The answer for a chain that did not verify. No gate is asked. */
  refuse(reason: Reason, profile: Profile | undefined): Verdict {
    const findings = new Findings();
    findings.refuse(reason);
    return { ...findings.conclude(), profile, policy: this.revision };
  }

  /** The budgets that a request draws on. If the policy cannot say, that error denies in `judge`. */
  charges(chain: Chain, question: Question, resolutions: Resolution[]): Charge[] | EvaluationError {
    try {
      const charges = chargesOf(this.#engine, this.#memory, chain, actionInputs(question, resolutions));
      if (this.#edited && !isDeepStrictEqual(this.#edited.charges(chain, question, resolutions), charges))
        throw new EvaluationError("an edited gate changes what a budget is charged");
      return charges;
    } catch (error) {
      if (error instanceof EvaluationError) return error;
      throw error;
    }
  }

  /** The site rules' limits that a request draws on, from what is known before the store is asked. An error denies in `judge`. */
  limits(chain: Chain, question: Question, facts: Facts): Draw[] | EvaluationError {
    if (!this.#site || !this.bundle.sets.includes("limit")) return [];
    try {
      return drawsOf(this.#site.limits(this.#siteFacts(chain, question, facts)), chain, facts.now);
    } catch (error) {
      if (error instanceof EvaluationError) return error;
      throw error;
    }
  }

  /** Whether the store must be asked for approvals. Marks are not known yet, so with them any request may need one. */
  mayNeedApproval(chain: Chain, question: Question, facts: Facts): boolean {
    if (!this.#site || !this.bundle.sets.includes("needs_approval") || question.phase === "receive") return false;
    try {
      return this.bundle.sets.includes("mark") || this.#site.needsApproval(this.#siteFacts(chain, question, facts));
    } catch (error) {
      // It fails again in `judge`, and denies.
      if (error instanceof EvaluationError) return false;
      throw error;
    }
  }

  /** Where the marks of a chain are kept, if the policy has any. */
  marksAccount(chain: Chain): Account | undefined {
    return this.bundle.sets.includes("mark") ? rootAccountOf(chain, "marks") : undefined;
  }

  judge(
    chain: Chain,
    question: Question,
    facts: Facts,
    charges = this.charges(chain, question, facts.resolutions),
    draws = this.limits(chain, question, facts),
  ): Verdict {
    const outOfDate = findOutOfDate(chain, facts.now, this.settings.clock_tolerance_s);
    if (outOfDate) return this.refuse(outOfDate, chain.profile);

    const findings = new Findings();
    let effective: Verdict["effective"];
    let waived: Waiver[] | undefined;
    let site: SiteOutcome | undefined;
    let balances: Balance[] = [];
    let asking: Gate = "intersection";
    try {
      const authority = this.#addHopVerdicts(chain, findings);
      asking = "scope";
      if (charges instanceof EvaluationError) throw charges;
      if (charges.length > 0) balances = balancesOf(charges, facts.spent ?? {});
      const result = this.#engine.evaluate("request", this.#inputs.of(chain, authority, question, facts, balances));
      if (!isRecord(result)) throw new EvaluationError("it gave no verdicts");
      waived = addRequestVerdicts(result, findings);
      effective = toEffective((result.narrowed as Authority | null) ?? authority, authority.expires_at);
      if (this.#edited) findings.addMissing(this.#edited.judge(chain, question, facts, charges).reasons);
      asking = "site";
      site = this.#site?.judge({ chain, question, facts, effective, actsFor: this.actsFor }, draws, findings);
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      findings.failToRun(asking, error.message);
    }

    const { allow, fault, reasons, gates } = findings.conclude();
    const takesEffect = allow && question.phase === "act";
    const isProven = gates.holder === "pass";
    return {
      allow,
      fault,
      profile: chain.profile,
      reasons,
      gates,
      effective: gates.intersection === "pass" ? effective : undefined,
      resolved: allow ? facts.opens : undefined,
      budgets: balances.length > 0 && isProven ? remainingOf(balances, takesEffect) : undefined,
      limits: site?.limits && isProven ? remainingLimits(site.limits, takesEffect) : undefined,
      marks: takesEffect ? site?.marks : undefined,
      needs_approval: site?.needs_approval,
      approval: allow ? site?.approval : undefined,
      waived,
      warnings: site?.warnings,
      policy: this.revision,
    };
  }

  /** The positions of the actions that directories may be read for. If the policy cannot say, there are none. */
  walkable(chain: Chain, question: Question, facts: Facts): number[] {
    return this.#select("walkable", chain, question, facts);
  }

  /** An edited gate could read every path that an action reaches, so it must be given them all. */
  get needsEveryPath(): boolean {
    return this.#edited !== undefined;
  }

  /** Those of `reaches` that can change the verdict on a file action, in their order. If the policy cannot say, all. */
  decisivePaths(chain: Chain, question: Question, scope: string, reaches: string[]): string[] {
    try {
      const { authority } = this.#hops.judge(chain);
      const result = this.#engine.evaluate("decisive_paths", {
        chain: { authority },
        narrow: this.#inputs.narrowsOf(question, chain.profile),
        actions: [{ scope, form: "file", reaches }],
      });
      return Array.isArray(result) ? reaches.filter((_, position) => result.includes(position)) : reaches;
    } catch (error) {
      if (error instanceof EvaluationError) return reaches;
      throw error;
    }
  }

  /** The positions of the actions whose scopes are held on some resource. None, with the reasons, if the chain is refused. */
  usable(chain: Chain, question: Question, facts: Facts): { positions: number[]; reasons: Reason[] } {
    const isAboutChain = ({ gate, code }: Reason): boolean =>
      gate !== "site" && (gate !== "scope" || code === POLICY_ERROR);
    const reasons = this.judge(chain, question, facts, [], []).reasons.filter(isAboutChain);
    return { positions: reasons.length > 0 ? [] : this.#select("usable", chain, question, facts), reasons };
  }

  /** What can be said with no request and no live state. It is never an allow. */
  judgeOffline(
    chain: Chain,
    { now, listed_agents: listed = [] }: Pick<Facts, "now" | "listed_agents">,
    audience: string | undefined,
  ): Pick<Verdict, "reasons" | "gates" | "effective"> {
    const findings = new Findings();
    const outOfDate = findOutOfDate(chain, now, this.settings.clock_tolerance_s);
    if (outOfDate) return this.refuse(outOfDate, chain.profile);
    const authority = this.#addHopVerdicts(chain, findings);
    // The rest of the holder gate needs a request, so this part can fail it but cannot pass it.
    const names = this.#engine.evaluate("listed_agents", { listed_agents: listed });
    if (names !== "pass") findings.addVerdict("holder", names);
    if (audience !== undefined)
      findings.addVerdict(
        "context",
        this.#engine.evaluate("audience", { audience, chain: chainInput(chain, authority, false) }),
      );
    if (this.#edited)
      findings.addMissing(this.#edited.judgeOffline(chain, { now, listed_agents: listed }, audience).reasons);
    const effective = findings.gates.intersection === "pass" ? toEffective(authority, authority.expires_at) : undefined;
    return { reasons: findings.listReasons(), gates: findings.gates, effective };
  }

  /** The freshness gate by itself, for a chain that was allowed earlier. No reasons is a pass. */
  judgeFreshness({ revocations = [], statuses = [] }: Pick<Facts, "revocations" | "statuses">): Reason[] {
    const findings = new Findings();
    findings.addVerdict("freshness", this.#engine.evaluate("freshness", { revocations, statuses }));
    if (this.#edited) findings.addMissing(this.#edited.judgeFreshness({ revocations, statuses }));
    return findings.listReasons();
  }

  readonly actsFor = (client: string, name: string): boolean =>
    this.#engine.evaluate("acts_for", { client, name }) === true && (this.#edited?.actsFor(client, name) ?? true);

  /** Those of `wanted` that `held` does not cover. */
  uncovered(held: ScopeSet, wanted: ScopeSet): string[] {
    const input = { grant: { scopes: wanted, constraints: [] }, limit: { scopes: held, constraints: [] } };
    return (this.#engine.evaluate("excess", input) as { scopes: string[] }).scopes;
  }

  /** For patterns that are a name, or a prefix that ends in `*`. */
  matchesAny(patterns: readonly string[], name: string): boolean {
    return this.#engine.evaluate("matches_any", { patterns, name }) === true;
  }

  /** A code that a rule built from the request could take any number of values. */
  metricCode({ gate, code }: Pick<Reason, "gate" | "code">): string {
    return OWN_CODES.includes(code) || GATES[gate].codes.includes(code) || this.#literals.has(code) ? code : "other";
  }

  /** For the site rules that are asked before the gates are. */
  #siteFacts(chain: Chain, question: Question, facts: Facts): Omit<SiteFacts, "clock" | "marks"> {
    const { authority } = this.#hops.judge(chain);
    const isNarrowed = question.narrow ?? this.settings.clients[question.client]?.narrow;
    const narrowed =
      isNarrowed && this.#engine.evaluate("narrowed", this.#inputs.of(chain, authority, question, facts, []));
    const effective = toEffective((narrowed as Authority | undefined) ?? authority, authority.expires_at);
    return { chain, question, facts, effective, actsFor: this.actsFor };
  }

  #select(entry: "walkable" | "usable", chain: Chain, question: Question, facts: Facts): number[] {
    try {
      const { authority } = this.#hops.judge(chain);
      const result = this.#engine.evaluate(entry, this.#inputs.of(chain, authority, question, facts, []));
      const positions = Array.isArray(result) ? (result as number[]) : [];
      const alsoByEdited = this.#edited ? this.#edited.#select(entry, chain, question, facts) : positions;
      return positions.filter((position) => alsoByEdited.includes(position));
    } catch (error) {
      if (error instanceof EvaluationError) return [];
      throw error;
    }
  }

  #addHopVerdicts(chain: Chain, findings: Findings): Authority {
    findings.addVerdict("verification", "pass");
    const { authority, reasons } = this.#hops.judge(chain);
    for (const gate of HOP_GATES) findings.addVerdict(gate, "pass");
    for (const reason of reasons) findings.refuse(reason);
    return authority;
  }
}

/** Only the scope and endpoint gates may have nothing to check, and only the endpoint gate may be waived. */
function addRequestVerdicts(result: Record<string, unknown>, findings: Findings): Waiver[] | undefined {
  findings.addVerdict("intersection", result.intersection);
  findings.addVerdict("holder", result.holder);
  findings.addVerdict("freshness", result.freshness);
  findings.addVerdict("context", result.context);
  if (result.scope !== "not_checked") findings.addVerdict("scope", result.scope);
  if (isRecord(result.endpoint) && Array.isArray(result.endpoint.waived) && result.endpoint.waived.length > 0) {
    findings.gates.endpoint = "waived";
    return result.endpoint.waived as Waiver[];
  }
  if (result.endpoint !== "not_checked") findings.addVerdict("endpoint", result.endpoint);
  return undefined;
}
