import type { Verdict } from "../api/types.js";
import { InputError, naming } from "../common/errors.js";
import type { Bundle } from "../policy/bundle.js";
import { Policy } from "../policy/policy.js";
import { listLogFiles, type DecisionRecord, type LogFile } from "./format.js";
import { blocksForward, linesOf } from "./lines.js";
import { parseRecord, readHeader, TokenReader } from "./read.js";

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

const rulesOf = ({ reasons }: Verdict): Set<string> => new Set(reasons.map(({ gate, code }) => `${gate}/${code}`));

/** Judges each logged decision again, under the settings and from the facts of its time. Returns how many there were. */
export async function replayLog(
  directory: string,
  bundle: Bundle,
  onChange: (change: Change) => void,
  onProgress?: (bytes: number) => void,
): Promise<number> {
  const tokens = new TokenReader();
  let latest: { settings: string; policy: Policy } | undefined;
  let replayed = 0;

  // A chain that failed verification never reached the policy, so no policy changes its decision.
  const judgeAgain = (policy: Policy, file: LogFile, record: DecisionRecord): Verdict => {
    const chain = record.facts && tokens.chainOf(file, record);
    return chain && record.facts
      ? policy.judge(chain, record, {
          ...record.facts,
          now: record.time,
          opens: record.facts.opens ?? record.resolved ?? [],
        })
      : record;
  };

  for (const file of listLogFiles(directory)) {
    const header = readHeader(file);
    const settings = JSON.stringify(header?.settings);
    if (header && latest?.settings !== settings) latest = { settings, policy: new Policy(bundle, header.settings) };
    for await (const block of blocksForward(file.path)) {
      for (const { bytes } of linesOf(block)) {
        const record = parseRecord(bytes);
        if (!record || !header || !latest) throw new InputError(`${file.path} is damaged; run hopgate audit verify`);
        if (record.type !== "decision") continue;
        const { policy } = latest;
        const verdict = naming(`decision ${record.decision_id} cannot be replayed`, () =>
          judgeAgain(policy, file, record),
        );
        replayed++;
        if (verdict.allow && record.allow) continue;
        const [before, after] = [rulesOf(record), rulesOf(verdict)];
        const [added, removed] = [
          [...after].filter((rule) => !before.has(rule)),
          [...before].filter((rule) => !after.has(rule)),
        ];
        if (added.length + removed.length > 0)
          onChange({
            decision_id: record.decision_id,
            time: record.time,
            was: record.allow,
            now: verdict.allow,
            added,
            removed,
          });
      }
      onProgress?.(block.bytes.length);
    }
  }
  return replayed;
}
