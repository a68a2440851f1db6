import type { Verdict } from "../../core/api/types.js";
import type { Chain } from "../../core/chain/chain.js";
import { InputError, naming } from "../../core/base/errors.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { Policy } from "../../core/policy/policy.js";
import { listLogFiles, type DecisionRecord, type LogFile } from "./format.js";
import { blocksForward, linesOf } from "./lines.js";
import { parseRecord, readHeader, TokenReader } from "./read.js";
import { hasPlaceholder, lacksFacts, withheldNames, withoutWithheld } from "./withheld.js";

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
  /** Its outcome rests on a value that was masked or cut. */
  notReplayable(decisionId: string): void;
  onProgress?: (bytes: number) => void;
}

const rulesOf = ({ reasons }: Verdict): Set<string> => new Set(reasons.map(({ gate, code }) => `${gate}/${code}`));

function difference(before: Verdict, after: Verdict): Pick<Change, "added" | "removed"> | undefined {
  if (before.allow && after.allow) return undefined;
  const [had, has] = [rulesOf(before), rulesOf(after)];
  const added = [...has].filter((rule) => !had.has(rule));
  const removed = [...had].filter((rule) => !has.has(rule));
  return added.length + removed.length > 0 ? { added, removed } : undefined;
}

function judge(policy: Policy, chain: Chain, record: DecisionRecord, task = record.task): Verdict {
  const facts = record.facts as NonNullable<DecisionRecord["facts"]>;
  return policy.judge(
    chain,
    { ...record, task },
    { ...facts, now: record.time, opens: facts.opens ?? record.resolved ?? [] },
  );
}

/** For a record with placeholders. Undefined unless the verdict would be the same whatever they stand for. */
function judgeIncomplete(policy: Policy, chain: Chain, record: DecisionRecord): Verdict | undefined {
  if (lacksFacts(record)) return undefined;
  const verdict = judge(policy, chain, record);
  const names = withheldNames(record);
  if (names.size === 0) return verdict;
  const { literals, reads_every_value: readsEveryValue } = policy.bundle;
  if (readsEveryValue || literals.some((literal) => names.has(literal))) return undefined;
  if (difference(verdict, judge(policy, chain, record, withoutWithheld(record.task)))) return undefined;
  // Only a new site rule that reads none of them is known not to be reacting to a placeholder.
  const change = difference(record, verdict);
  const isByNewRule =
    record.policy !== policy.revision &&
    change?.removed.length === 0 &&
    change.added.every((rule) => rule.startsWith("site/"));
  return !change || isByNewRule ? verdict : undefined;
}

/** Judges each logged decision again, under the settings and from the facts of its time. Returns how many could be. */
export async function replayLog(
  directories: readonly string[],
  bundle: Bundle,
  listener: ReplayListener,
): Promise<number> {
  const tokens = new TokenReader();
  let latest: { settings: string; policy: Policy } | undefined;
  let replayed = 0;

  const judgeAgain = (policy: Policy, file: LogFile, record: DecisionRecord, line: Buffer): Verdict | undefined => {
    const chain = (record.facts ?? record.cut?.facts) && tokens.chainOf(file, record);
    // A chain that failed verification never reached the policy, so no policy changes its decision.
    if (!chain) return record;
    return hasPlaceholder(line) ? judgeIncomplete(policy, chain, record) : judge(policy, chain, record);
  };

  for (const file of directories.flatMap(listLogFiles)) {
    const header = readHeader(file);
    const settings = JSON.stringify(header?.settings);
    if (header && latest?.settings !== settings) latest = { settings, policy: new Policy(bundle, header.settings) };
    for await (const block of blocksForward(file.path)) {
      for (const { bytes } of linesOf(block)) {
        const record = parseRecord(bytes);
        if (!record || !header || !latest) throw new InputError(`${file.path} is damaged; run hopgate audit verify`);
        if (record.type !== "decision") continue;
        const { policy } = latest;
        const { decision_id: id, time, allow } = record;
        const verdict = naming(`decision ${id} cannot be replayed`, () => judgeAgain(policy, file, record, bytes));
        if (!verdict) {
          listener.notReplayable(id);
          continue;
        }
        replayed++;
        const change = difference(record, verdict);
        if (change) listener.changed({ decision_id: id, time, was: allow, now: verdict.allow, ...change });
      }
      listener.onProgress?.(block.bytes.length);
    }
  }
  return replayed;
}
