import type { Decision, Verdict } from "../api/types.js";
import type { VerifiedChain } from "../chain/chain.js";
import { sha256 } from "../common/encoding.js";
import type { Facts, Question } from "../policy/question.js";
import { decisionId, type DecisionRecord, type TokenRecord } from "./format.js";
import type { LogWriter } from "./log-writer.js";

export interface Entry {
  time: number;
  question: Question;
  verdict: Verdict;
  /** The tokens as given, if they did not verify. */
  chain: VerifiedChain | readonly string[];
  facts?: Facts;
}

export interface Answer {
  decision: Decision;
  /** The same as JSON, which the log needed anyway. */
  json: string;
}

/** Adds a decision to a log file, after any of its tokens that the file does not have yet. */
export function addDecision(writer: LogWriter, { time, question, verdict, chain, facts }: Entry): Answer {
  const verified = "tokens" in chain ? chain : undefined;
  const offsets = verified?.tokens.map((_, hop) => addToken(writer, verified, hop));
  const decision = { decision_id: decisionId(writer.file.name, writer.size), ...verdict };
  const json = JSON.stringify(decision);
  const rest: Omit<DecisionRecord, keyof Decision | "type"> = {
    time,
    client: question.client,
    phase: question.phase,
    audience: question.audience,
    task: question.task,
    narrow: question.narrow,
    principal: verified?.root.sub,
    agents: verified?.tokens.map(({ holder }) => holder),
    // Text that did not verify could be anything, someone's bearer token included, so only its hash is kept.
    chain:
      verified?.tokens.map(({ id }) => id) ??
      (chain as string[]).map((text) =>
        sha256(text.split(".").length === 3 ? text.slice(0, text.lastIndexOf(".")) : text),
      ),
    chain_at: offsets,
    resolved_by: question.task.actions.some(({ resolved }) => resolved) ? question.client : undefined,
    facts: facts && {
      resolutions: facts.resolutions,
      opens: verdict.allow ? undefined : facts.opens,
      proof: facts.proof,
      listed_agents: facts.listed_agents,
      revocations: facts.revocations,
      statuses: facts.statuses,
      target: facts.target,
      spent: facts.spent,
    },
  };
  writer.add(`{"type":"decision",${json.slice(1, -1)},${JSON.stringify(rest).slice(1)}`);
  return { decision, json };
}

function addToken(writer: LogWriter, { tokens, signers, profile }: VerifiedChain, hop: number): number {
  const { id, text, signingInput, header } = tokens[hop] as VerifiedChain["last"];
  let offset = writer.tokenOffsets.get(id);
  if (offset === undefined) {
    const key = header.signedBy === "issuer" ? signers[hop]?.jwk : undefined;
    const record: Omit<TokenRecord, "jws"> = { type: "token", id, profile, key: key?.kty === "oct" ? undefined : key };
    // Whoever has an adc-01 token's signature can use it.
    const jws = profile === "adc-01" ? `${signingInput}.` : text;
    writer.tokenOffsets.set(id, (offset = writer.size));
    // A token that parsed is base64url and dots, which need no escaping.
    writer.add(`${JSON.stringify(record).slice(0, -1)},"jws":"${jws}"}`);
  }
  return offset;
}
