import type { Decision } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import type { VerifiedChain } from "../../core/chain/chain.js";
import { PROFILES } from "../../core/grant/profile.js";
import { fitRecord, MAX_RECORD_BYTES } from "./fit.js";
import { decisionId, HASH_SUFFIX_LENGTH, type DecisionRecord } from "./format.js";
import type { LogWriter } from "./log-writer.js";
import type { Judged, Masker } from "./mask.js";
import type { RecentDecisions } from "./recent-decisions.js";

const MAX_JSON_BYTES = MAX_RECORD_BYTES - HASH_SUFFIX_LENGTH;

export interface Entry extends Judged {
  time: number;
  /** The tokens as given, if they did not verify. */
  chain: VerifiedChain | readonly string[];
}

export interface Answer {
  decision: Decision;
  /** The same as JSON. */
  json: string;
}

/** Adds a decision to a log file, after any of its tokens that the file does not have yet. */
export function addDecision(writer: LogWriter, entry: Entry, masker: Masker, recent?: RecentDecisions): Answer {
  const { time, chain } = entry;
  const verified = "tokens" in chain ? chain : undefined;
  const { question, verdict, facts } = masker.mask(entry, verified?.tokens ?? []);
  const aboutChain = verified ? addChain(writer, verified) : hashesOf(chain as string[]);
  const decision = { decision_id: decisionId(writer.file.name, writer.size), ...verdict };
  const json = JSON.stringify(decision);
  const rest: Omit<DecisionRecord, keyof Decision | keyof ChainMembers | "type"> = {
    time,
    client: question.client,
    phase: question.phase,
    audience: question.audience,
    task: question.task,
    narrow: question.narrow,
    caller: question.caller,
    trace_id: question.trace_id,
    target_url: question.target_url,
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
      marks: facts.marks,
      approval: facts.approval,
    },
  };
  const record = `{"type":"decision",${json.slice(1, -1)},${aboutChain.json},${JSON.stringify(rest).slice(1)}`;
  // UTF-8 takes three bytes for a code unit at most, so a short record need not be measured.
  const fits = 3 * record.length <= MAX_JSON_BYTES || Buffer.byteLength(record) <= MAX_JSON_BYTES;
  recent?.add(writer.file.name, writer.size, record.length, {
    time,
    allow: verdict.allow,
    enforced: verdict.enforced,
    reasons: verdict.reasons,
    warnings: verdict.warnings,
    principal: aboutChain.members.principal,
    agents: aboutChain.members.agents,
    chain: aboutChain.members.chain,
    trace_id: question.trace_id,
    task: { id: question.task.id },
  });
  writer.add(fits ? record : fitRecord(record, MAX_JSON_BYTES));
  if (verdict === entry.verdict) return { decision, json };
  // The tool needs the real paths, and the next hop the real bounds.
  const answer = { ...decision, effective: entry.verdict.effective, resolved: entry.verdict.resolved };
  return { decision: answer, json: JSON.stringify(answer) };
}

type ChainMembers = Pick<DecisionRecord, "principal" | "agents" | "root" | "chain" | "chain_at">;

interface AboutChain {
  members: ChainMembers;
  /** The same without braces. */
  json: string;
}

const about = (members: ChainMembers): AboutChain => ({ members, json: JSON.stringify(members).slice(1, -1) });

/** Text that did not verify could be anything, someone's bearer token included, so only its hash is kept. */
function hashesOf(texts: readonly string[]): AboutChain {
  const chain = texts.map((text) => sha256(text.split(".").length === 3 ? text.slice(0, text.lastIndexOf(".")) : text));
  return about({ root: chain[0], chain });
}

/** What each record of a chain says about it in one file. A chain that comes back is the same object. */
const described = new WeakMap<VerifiedChain, { file: string; members: AboutChain }>();

/** Adds the tokens that the file does not have yet, and returns a record's members about them. */
function addChain(writer: LogWriter, chain: VerifiedChain): AboutChain {
  const known = described.get(chain);
  if (known?.file === writer.file.name) return known.members;
  const comesBack = writer.tokenOffsets.has(chain.last.id);
  const members = about({
    principal: chain.root.sub,
    agents: chain.tokens.map(({ holder }) => holder),
    root: chain.root.id,
    chain: chain.tokens.map(({ id }) => id),
    chain_at: chain.tokens.map((_, hop) => addToken(writer, chain, hop)),
  });
  if (comesBack) described.set(chain, { file: writer.file.name, members });
  return members;
}

function addToken(writer: LogWriter, { tokens, signers, profile }: VerifiedChain, hop: number): number {
  const { id, text, signingInput, header } = tokens[hop] as VerifiedChain["last"];
  let offset = writer.tokenOffsets.get(id);
  if (offset === undefined) {
    const key = header.signedBy === "issuer" ? signers[hop]?.jwk : undefined;
    const keyMember = key && key.kty !== "oct" ? `"key":${JSON.stringify(key)},` : "";
    // Whoever has a bearer token's signature can use it.
    const jws = PROFILES[profile].bearer ? `${signingInput}.` : text;
    offset = writer.size;
    writer.tokenOffsets.set(id, offset);
    // A TokenRecord. A token that parsed, like its id, is base64url and dots, which need no escaping.
    writer.add(`{"type":"token","id":"${id}","profile":"${profile}",${keyMember}"jws":"${jws}"}`);
  }
  return offset;
}
