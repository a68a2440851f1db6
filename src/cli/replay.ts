import { revisionOf } from "../core/policy/bundle.js";
import { FileLogReader } from "../service/audit/file-reader.js";
import { replayLog, type Change } from "../service/audit/replay.js";
import { requireConfig } from "./inputs.js";
import { logDirectoriesOf, withProgress, type LogOptions } from "./log-source.js";
import { count, paint, printable, type Outcome } from "./output.js";
import { bundleFor } from "./policy-source.js";

const EXAMPLES = 5;
/** A rule can build its code from the request, so there may be any number of them. */
const MAX_RULES = 1000;

interface RuleImpact {
  rule: string;
  effect: "added" | "removed";
  decisions: number;
  /** Those that go from allow to deny, or back. */
  flips: number;
  examples: string[];
}

function tally(impacts: Map<string, RuleImpact>, change: Change): void {
  for (const effect of ["added", "removed"] as const) {
    for (const name of change[effect]) {
      const rule = impacts.size < MAX_RULES || impacts.has(`${effect} ${name}`) ? name : "other";
      const impact = impacts.get(`${effect} ${rule}`) ?? { rule, effect, decisions: 0, flips: 0, examples: [] };
      impacts.set(`${effect} ${rule}`, impact);
      impact.decisions++;
      if (change.was !== change.now) impact.flips++;
      if (impact.examples.length < EXAMPLES) impact.examples.push(change.decision_id);
    }
  }
}

function exampleLines(ids: string[], total: number): string[] {
  return [...ids.map((id) => `    ${printable(id)}`), ...(total > ids.length ? ["    … (--json lists them all)"] : [])];
}

function impactLines({ rule, effect, decisions, flips, examples }: RuleImpact): string[] {
  const what =
    effect === "added"
      ? `would refuse ${count(decisions, "decision")}, ${flips} of them allowed before`
      : `would no longer refuse ${count(decisions, "decision")}, ${flips} of them then allowed`;
  return [`  ${paint("bold", printable(rule))} ${what}`, ...exampleLines(examples, decisions)];
}

function notReplayableLines(ids: string[]): string[] {
  if (ids.length === 0) return [];
  return [
    `${count(ids.length, "more decision")} could not be replayed, since the outcome rests on what the log does not have:`,
    ...exampleLines(ids.slice(0, EXAMPLES), ids.length),
  ];
}

export async function replay(options: LogOptions & { policyDir?: string }): Promise<Outcome> {
  const bundle = await bundleFor(await requireConfig(options), options.policyDir);
  const directories = await logDirectoriesOf(options);
  const impacts = new Map<string, RuleImpact>();
  const notReplayable: string[] = [];
  let changed = 0;
  // The changes are written as they are found, since every decision of a large log may be one.
  const replayed = await withProgress(directories, (onProgress) =>
    replayLog(new FileLogReader(directories), bundle, {
      changed(change) {
        tally(impacts, change);
        if (options.json) process.stdout.write(`${changed === 0 ? '{"changed":[' : ","}\n${JSON.stringify(change)}`);
        changed++;
      },
      notReplayable: (id) => notReplayable.push(id),
      onProgress,
    }),
  );
  const rules = [...impacts.values()].sort((a, b) => b.decisions - a.decisions);
  if (options.json)
    process.stdout.write(
      `${changed === 0 ? '{"changed":[' : "\n"}],${JSON.stringify({ replayed, not_replayable: notReplayable, policy: revisionOf(bundle), rules }).slice(1)}\n`,
    );
  return {
    yes: changed === 0 && notReplayable.length === 0,
    json: undefined,
    lines: [
      `Replayed ${count(replayed, "decision")}: ${changed === 0 ? "none" : changed.toLocaleString("en")} would change.`,
      ...rules.flatMap(impactLines),
      ...notReplayableLines(notReplayable),
    ],
  };
}
