import type { Action, Hop, LoggedDecision, Reason } from "../core/api/types.js";
import { isoTime } from "../core/base/time.js";
import { FileLogReader } from "../service/audit/file-reader.js";
import { Masker } from "../service/audit/mask.js";
import { explain, type Search } from "../service/audit/reader.js";
import { optionalConfig } from "./inputs.js";
import { logDirectoriesOf, withProgress, type LogOptions } from "./log-source.js";
import { decisionWord, describeGrant, paint, printable, verdictLines, type Outcome } from "./output.js";

const describeAction = ({ scope, resource }: Action): string =>
  resource === undefined ? scope : `${scope} ${resource}`;

/** Draws a chain as a tree, root first, marking the hops that a reason blames. */
export function chainLines(hops: readonly Hop[], reasons: readonly Reason[] = []): string[] {
  return hops.flatMap((hop, index) => {
    const indent = "   ".repeat(index + 1);
    const blamed = reasons.some((reason) => reason.hop === index) ? `  ${paint("red", "✗")}` : "";
    return [
      ...(index === 0 ? [`  ${printable(hop.iss)}`] : []),
      `${indent.slice(1)}└─ ${printable(hop.client_id)}${blamed}`,
      `${indent}  ${paint("dim", describeGrant(hop))}`,
    ];
  });
}

export async function show(options: LogOptions, id: string): Promise<Outcome> {
  const stored = await new FileLogReader(await logDirectoriesOf(options)).find(id);
  if (!stored)
    return { yes: false, json: { error: "no such decision" }, lines: [`This log has no decision ${printable(id)}.`] };
  const decision = explain(stored, new Masker((await optionalConfig(options))?.decision_log.mask ?? []));
  const {
    allow,
    phase,
    time,
    client,
    principal = "an unverified principal",
    task,
    hops,
    reasons,
    policy,
    waived = [],
  } = decision;
  return {
    yes: true,
    json: decision,
    lines: [
      `${decisionWord(allow)}  ${printable(`${phase} at ${isoTime(time)}, asked by ${client} for ${principal}, under policy ${policy}`)}`,
      ...chainLines(hops, reasons),
      ...(hops[0]?.logged_in_at === undefined
        ? []
        : [`  the root is from a login at ${isoTime(hops[0].logged_in_at)}`]),
      ...task.actions.map((action, index) =>
        printable(
          `  action ${index}: ${describeAction(action)} ${action.args ? JSON.stringify(action.args) : ""}`.trimEnd(),
        ),
      ),
      ...verdictLines(decision),
      ...waived.map(({ code, reason }) => printable(`  ${code} was waived: ${reason}`)),
    ],
  };
}

function summaryLine({ decision_id: id, time, allow, phase, agents, task, reasons }: LoggedDecision): string {
  const what = [
    agents?.at(-1) ?? "(unverified)",
    task.actions.slice(0, 3).map(describeAction).join(", "),
    [...new Set(reasons.map(({ code }) => code))].join(", "),
  ];
  return `${printable(id)}  ${isoTime(Math.floor(time))}  ${decisionWord(allow)}  ${printable(`${phase.padEnd(7)}  ${what.filter(Boolean).join("  ")}`)}`;
}

export async function search(options: LogOptions & Search): Promise<Outcome> {
  const directories = await logDirectoriesOf(options);
  const page = await withProgress(directories, (onProgress) =>
    new FileLogReader(directories).search(options, { onProgress }),
  );
  const more = page.next === undefined ? [] : [`There are more: add --cursor ${page.next}`];
  return {
    yes: page.decisions.length > 0,
    json: page,
    lines: page.decisions.length > 0 ? [...page.decisions.map(summaryLine), ...more] : ["No decision matches."],
  };
}
