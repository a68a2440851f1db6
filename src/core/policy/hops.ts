import type { Effective, Reason } from "../api/types.js";
import { isRecord } from "../base/json.js";
import type { Chain } from "../chain/chain.js";
import type { ChainMemory } from "../chain/memory.js";
import { transcriptHash, type Token } from "../chain/token.js";
import { toConstraint, type Bound } from "../grant/constraint.js";
import { PROFILES } from "../grant/profile.js";
import { EvaluationError, type Engine } from "./engine.js";
import { Findings } from "./gates.js";
import type { Authority, HopInput } from "./input.js";

export const HOP_GATES = ["intersection", "depth", "attenuation"] as const;

/** What the policy says of a chain, apart from any request. */
export interface ChainVerdict {
  /** The intersection of its grants. */
  readonly authority: Authority;
  /** From the gates in HOP_GATES. Each of them that gave none passed at every hop. */
  readonly reasons: readonly Reason[];
}

/** Asks the policy about each token in turn, root first. A new hop on a known chain costs one evaluation. */
export class HopJudge {
  constructor(
    private readonly engine: Engine,
    private readonly memory: ChainMemory,
    /** What its verdicts are remembered as. */
    private readonly name = "shipped",
  ) {}

  judge(chain: Chain, index = chain.tokens.length - 1): ChainVerdict {
    return this.memory.derive(chain.tokens[index] as Token, this.name, this.engine, () =>
      this.#judgeHop(chain, index, index === 0 ? undefined : this.judge(chain, index - 1)),
    );
  }

  #judgeHop(chain: Chain, index: number, above: ChainVerdict | undefined): ChainVerdict {
    const result = this.engine.evaluate("hop", { hop: hopInput(chain, index, above) });
    if (isRecord(result) && "as_signed" in result)
      return { authority: signedAuthority(chain.tokens[index] as Token, result), reasons: above?.reasons ?? [] };
    if (!isRecord(result) || !isRecord(result.authority)) throw new EvaluationError("it gave no authority");
    const findings = new Findings();
    for (const gate of HOP_GATES) findings.addVerdict(gate, result[gate]);
    return {
      authority: result.authority as Authority,
      reasons: [...(above?.reasons ?? []), ...findings.listReasons()],
    };
  }
}

/** For a hop that passed every gate, and whose own grant is the intersection. The policy gives the rest. */
function signedAuthority({ scopes, constraints, exp }: Token, result: Record<string, unknown>): Authority {
  const rest = result.as_signed;
  if (Object.keys(result).length > 1) throw new EvaluationError("it gave two kinds of answer");
  if (!isRecord(rest) || typeof rest.max_depth !== "number" || !Array.isArray(rest.root_mins))
    throw new EvaluationError("it gave no authority");
  const rootMins = rest.root_mins as Authority["root_mins"];
  return { scopes, constraints, expires_at: exp, max_depth: rest.max_depth, root_mins: rootMins };
}

function hopInput({ tokens, profile }: Chain, index: number, above: ChainVerdict | undefined): HopInput {
  const token = tokens[index] as Token;
  const parent = tokens[index - 1];
  const { signsDerivation, impliesDelegation } = PROFILES[profile];
  return {
    index,
    signs_derivation: signsDerivation,
    implies_delegation: impliesDelegation,
    token: {
      del_depth: token.depth,
      del_max_depth: token.maxDepth,
      exp: token.exp,
      scopes: token.scopes,
      constraints: token.constraints,
      res_alg: token.resAlg,
      card_digest: token.cardDigest,
      res_hash: token.resHash,
      transcript_hash: signsDerivation
        ? transcriptHash(tokens.slice(0, index + 1).map(({ transcriptEntry }) => transcriptEntry))
        : undefined,
    },
    root: parent ? undefined : { iss: token.iss, sub: token.sub, ctx: token.ctx ?? {} },
    inherited: above?.authority,
    parent:
      parent && above?.reasons.length
        ? { scopes: parent.scopes, constraints: parent.constraints, expires_at: parent.exp }
        : undefined,
  };
}

export function toEffective(
  { scopes, constraints }: Pick<Authority, "scopes" | "constraints">,
  expiresAt: number,
): Effective {
  return {
    scopes: Object.keys(scopes).sort(),
    constraints: (constraints as Bound[]).map(toConstraint),
    expires_at: expiresAt,
  };
}
