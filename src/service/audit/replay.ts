import { isDeepStrictEqual } from "node:util";
import type { Verdict } from "../../core/api/types.js";
import { withSubject } from "../../core/base/errors.js";
import type { Chain } from "../../core/chain/chain.js";
import { ChainMemory } from "../../core/chain/memory.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { listOf } from "../../core/policy/engine.js";
import { Policy } from "../../core/policy/policy.js";
import { readsAt } from "../../core/policy/site-input.js";
import type { DecisionRecord } from "./format.js";
import { chainOf, type LogReader, type StoredDecision } from "./reader.js";
import { isComplete, lacksFacts, lacksResources, withheldNames, withoutWithheld } from "./withheld.js";

export interface Change {
  decision_id: string;
  time: number;
  /** Whether it was allowed, and whether it would be. */
  was: boolean;
  now: boolean;
  /** Each as `gate/code`. */
  added: string[];
  removed: string[];
}

export interface ReplayListener {
  changed(change: Change): void;
  /** Its outcome rests on a value that was masked or cut, or on a total or marks that were not kept. */
  notReplayable(decisionId: string): void;
  onProgress?: (bytes: number) => void;
}

const rulesOf = ({ reasons }: Verdict): Set<string> => new Set(reasons.map(({ gate, code }) => `${gate}/${code}`));

function difference(before: Verdict, after: Verdict): Pick<Change, "added" | "removed"> | undefined {
  if (before.allow && after.allow) return undefined;
  const had = rulesOf(before);
  const has = rulesOf(after);
  const added = [...has].filter((rule) => !had.has(rule));
  const removed = [...had].filter((rule) => !has.has(rule));
  return added.length + removed.length > 0 ? { added, removed } : undefined;
}

/** Undefined if the policy keeps a total or marks that the one in force then did not, so that the record lacks them. */
function judge(policy: Policy, chain: Chain, record: DecisionRecord, task = record.task): Verdict | undefined {
  const logged = record.facts as NonNullable<DecisionRecord["facts"]>;
  const question = { ...record, task };
  // Where the policy then in force wanted no approval, there was none.
  const approval = logged.approval ?? { live: [], pending_under_root: 0, showable: true };
  const facts = { ...logged, approval, now: record.time, opens: logged.opens ?? record.resolved ?? [] };
  const draws = policy.limits(chain, question, facts);
  if (listOf(draws).some(({ account }) => facts.spent?.[account] === undefined)) return undefined;
  if (policy.marksAccount(chain) && !facts.marks) return undefined;
  return policy.judge(chain, question, facts, undefined, draws);
}

/** For a record with placeholders. Undefined unless the verdict would be the same whatever they stand for. */
function judgeIncomplete(policy: Policy, chain: Chain, record: DecisionRecord): Verdict | undefined {
  if (lacksFacts(record)) return undefined;
  const verdict = judge(policy, chain, record);
  const names = withheldNames(record);
  if (!verdict || names.size === 0) return verdict;
  const { literals, reads_every_value: readsEveryValue } = policy.bundle;
  if (readsEveryValue || literals.some((literal) => names.has(literal))) return undefined;
  const without = judge(policy, chain, record, withoutWithheld(record.task));
  if (!without || difference(verdict, without)) return undefined;
  // Only a new site rule that reads none of them is known not to be reacting to a placeholder.
  const change = difference(record, verdict);
  const isByNewRule =
    record.policy !== policy.revision &&
    change?.removed.length === 0 &&
    change.added.every((rule) => rule.startsWith("site/"));
  return !change || isByNewRule ? verdict : undefined;
}

function judgeAgain(policy: Policy, memory: ChainMemory, decision: StoredDecision): Verdict | undefined {
  const { record } = decision;
  const chain = record.facts || record.cut?.facts ? chainOf(decision.tokens()) : undefined;
  // A chain that failed verification never reached the policy, so no policy changes its decision.
  if (!chain) return record;
  if (readsAt(policy.bundle.inputs, "resources") && lacksResources(record)) return undefined;
  memory.keepUnverified(chain.tokens);
  return isComplete(record) ? judge(policy, chain, record) : judgeIncomplete(policy, chain, record);
}

/** Judges each logged decision again, under the settings and from the facts of its time. Returns how many could be. */
export async function replayLog(log: LogReader, bundle: Bundle, listener: ReplayListener): Promise<number> {
  const memory = new ChainMemory();
  let policy: Policy | undefined;
  let replayed = 0;
  for await (const { settings, decisions } of log.history({ onProgress: listener.onProgress })) {
    if (!policy || !isDeepStrictEqual(policy.settings, settings)) policy = new Policy(bundle, settings, { memory });
    for (const decision of decisions) {
      const { decision_id: id, time, allow } = decision.record;
      const verdict = withSubject(`decision ${id} cannot be replayed`, () =>
        judgeAgain(policy as Policy, memory, decision),
      );
      if (!verdict) {
        listener.notReplayable(id);
        continue;
      }
      replayed++;
      const change = difference(decision.record, verdict);
      if (change) listener.changed({ decision_id: id, time, was: allow, now: verdict.allow, ...change });
    }
  }
  return replayed;
}
