import type { Gate, Profile, Reason, Verdict, Waiver } from "../api/types.js";
import { findOutOfDate, type Chain } from "../chain/chain.js";
import { isRecord } from "../base/json.js";
import { parseNarrow, type ParsedNarrow } from "../grant/narrow.js";
import type { Resolution } from "../resolve/resolver.js";
import { balancesOf, chargesOf, remainingOf, type Charge } from "./budgets.js";
import { revisionOf, type Bundle } from "./bundle.js";
import { Engine, EvaluationError } from "./engine.js";
import { Findings, GATES, POLICY_ERROR } from "./gates.js";
import { HOP_GATES, HopJudge, toEffective } from "./hops.js";
import type { ActionInput, Authority, Balance, ChainInput, RequestInput } from "./input.js";
import type { Facts, Question } from "../facts/question.js";
import type { Settings } from "./settings.js";
import { LocalClock, siteInput } from "./site.js";

/** One compiled policy under one set of settings. It puts facts to Rego and reads the verdicts; it has no rules of its own. */
export class Policy {
  readonly revision: string;
  readonly #engine: Engine;
  readonly #hops: HopJudge;
  readonly #clock: LocalClock;
  readonly #literals: Set<string>;
  readonly #clientNarrows = new Map<string, ParsedNarrow>();

  constructor(
    readonly bundle: Bundle,
    readonly settings: Settings,
  ) {
    this.revision = revisionOf(bundle);
    this.#engine = new Engine(new WebAssembly.Module(bundle.wasm), settings);
    this.#hops = new HopJudge(this.#engine);
    this.#clock = new LocalClock(bundle.time_zones);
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
      return chargesOf(this.#engine, chain, actionInputs(question, resolutions));
    } catch (error) {
      if (error instanceof EvaluationError) return error;
      throw error;
    }
  }

  judge(
    chain: Chain,
    question: Question,
    facts: Facts,
    charges = this.charges(chain, question, facts.resolutions),
  ): Verdict {
    const outOfDate = findOutOfDate(chain, facts.now, this.settings.clock_tolerance_s);
    if (outOfDate) return this.refuse(outOfDate, chain.profile);

    const findings = new Findings();
    let effective: Verdict["effective"];
    let waived: Waiver[] | undefined;
    let balances: Balance[] = [];
    let asking: Gate = "intersection";
    try {
      const authority = this.#hearHops(chain, findings);
      asking = "scope";
      if (charges instanceof EvaluationError) throw charges;
      if (charges.length > 0) balances = balancesOf(charges, facts.spent ?? {});
      const said = this.#engine.evaluate("request", this.#requestInput(chain, authority, question, facts, balances));
      if (!isRecord(said)) throw new EvaluationError("it gave no verdicts");
      waived = hearRequest(said, findings);
      effective = toEffective((said.narrowed as Authority | null) ?? authority, authority.expires_at);
      if (this.bundle.site_files.length > 0) {
        asking = "site";
        const denials = this.#engine.evaluate("site", siteInput(chain, question, facts, effective, this.#clock));
        findings.hear("site", Array.isArray(denials) && denials.length === 0 ? "pass" : denials);
      }
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      findings.failToRun(asking, error.message);
    }

    const { allow, fault, reasons, gates } = findings.conclude();
    return {
      allow,
      fault,
      profile: chain.profile,
      reasons,
      gates,
      effective: gates.intersection === "pass" ? effective : undefined,
      resolved: allow ? facts.opens : undefined,
      budgets:
        balances.length > 0 && gates.holder === "pass"
          ? remainingOf(balances, allow && question.phase === "act")
          : undefined,
      waived,
      policy: this.revision,
    };
  }

  /** The positions of the actions that directories may be read for. If the policy cannot say, there are none. */
  walkable(chain: Chain, question: Question, facts: Facts): number[] {
    try {
      const { authority } = this.#hops.judge(chain);
      const said = this.#engine.evaluate("walkable", this.#requestInput(chain, authority, question, facts, []));
      return Array.isArray(said) ? (said as number[]) : [];
    } catch (error) {
      if (error instanceof EvaluationError) return [];
      throw error;
    }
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
    const authority = this.#hearHops(chain, findings);
    // The rest of the holder gate needs a request, so this part can fail it but cannot pass it.
    const names = this.#engine.evaluate("listed_agents", { listed_agents: listed });
    if (names !== "pass") findings.hear("holder", names);
    if (audience !== undefined)
      findings.hear(
        "context",
        this.#engine.evaluate("audience", { audience, chain: chainInput(chain, authority, false) }),
      );
    const effective = findings.gates.intersection === "pass" ? toEffective(authority, authority.expires_at) : undefined;
    return { reasons: findings.listReasons(), gates: findings.gates, effective };
  }

  /** The freshness gate by itself, for a chain that was allowed earlier. No reasons is a pass. */
  judgeFreshness({ revocations = [], statuses = [] }: Pick<Facts, "revocations" | "statuses">): Reason[] {
    const findings = new Findings();
    findings.hear("freshness", this.#engine.evaluate("freshness", { revocations, statuses }));
    return findings.listReasons();
  }

  actsFor(client: string, name: string): boolean {
    return this.#engine.evaluate("acts_for", { client, name }) === true;
  }

  /** A code that a rule built from the request could take any number of values. */
  metricCode({ gate, code }: Reason): string {
    return code === POLICY_ERROR || GATES[gate].codes.includes(code) || this.#literals.has(code) ? code : "other";
  }

  missingBuiltins(): string[] {
    return this.#engine.missingBuiltins();
  }

  #hearHops(chain: Chain, findings: Findings): Authority {
    findings.hear("verification", "pass");
    const { authority, reasons } = this.#hops.judge(chain);
    for (const gate of HOP_GATES) findings.hear(gate, "pass");
    for (const reason of reasons) findings.refuse(reason);
    return authority;
  }

  #requestInput(
    chain: Chain,
    authority: Authority,
    question: Question,
    facts: Facts,
    balances: Balance[],
  ): RequestInput {
    return {
      phase: question.phase,
      now: facts.now,
      client: question.client,
      audience: question.audience,
      context: question.task.context ?? {},
      chain: chainInput(chain, authority, facts.proof !== undefined || facts.target !== undefined),
      actions: actionInputs(question, facts.resolutions),
      narrow: {
        client: this.#clientNarrow(question.client, chain.profile),
        request: question.narrow ? parseNarrow(question.narrow, chain.profile) : null,
      },
      proof: facts.proof ?? null,
      caller: question.caller && { user: question.caller.user, principal: chain.root.sub },
      listed_agents: facts.listed_agents ?? [],
      revocations: facts.revocations ?? [],
      statuses: facts.statuses ?? [],
      balances,
      target: facts.target ?? null,
    };
  }

  #clientNarrow(client: string, profile: Profile): ParsedNarrow | null {
    const narrow = this.settings.clients[client]?.narrow;
    if (!narrow) return null;
    const parsed = this.#clientNarrows.get(`${profile} ${client}`) ?? parseNarrow(narrow, profile);
    this.#clientNarrows.set(`${profile} ${client}`, parsed);
    return parsed;
  }
}

/** Only the scope and endpoint gates may have nothing to check, and only the endpoint gate may be waived. */
function hearRequest(said: Record<string, unknown>, findings: Findings): Waiver[] | undefined {
  findings.hear("intersection", said.intersection);
  findings.hear("holder", said.holder);
  findings.hear("freshness", said.freshness);
  findings.hear("context", said.context);
  if (said.scope !== "not_checked") findings.hear("scope", said.scope);
  if (isRecord(said.endpoint) && Array.isArray(said.endpoint.waived) && said.endpoint.waived.length > 0) {
    findings.gates.endpoint = "waived";
    return said.endpoint.waived as Waiver[];
  }
  if (said.endpoint !== "not_checked") findings.hear("endpoint", said.endpoint);
  return undefined;
}

/** Reading its input is half of an evaluation, so keys and digests are given only with something to compare them to. */
function chainInput({ profile, tokens, root, last }: Chain, authority: Authority, withKeys: boolean): ChainInput {
  const parent = tokens[tokens.length - 2];
  const pins: ChainInput["pins"] = [];
  for (const [hop, { ctx }] of tokens.entries()) if (ctx) pins.push({ hop, ctx });
  return {
    profile,
    length: tokens.length,
    sender: parent ? { id: parent.holder, key: withKeys ? parent.holderKey : undefined } : { id: root.iss },
    holder: withKeys
      ? { id: last.holder, key: last.holderKey, signed_by: last.header.signedBy, card_digest: last.cardDigest }
      : { id: last.holder },
    aud: last.aud,
    pins,
    authority,
  };
}

function actionInputs({ task }: Question, resolutions: Resolution[]): ActionInput[] {
  return task.actions.map(({ scope, args, omitted }, index) => {
    const { form, named, reaches, via, problem } = resolutions[index] as Resolution;
    return { scope, args, omitted, form, named, reaches, via, problem };
  });
}
