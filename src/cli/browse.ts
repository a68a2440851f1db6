import type { Action, ExplainedDecision, Hop, LoggedDecision, Reason } from "../core/api/types.js";
import { messageOf } from "../core/base/errors.js";
import { isRecord } from "../core/base/json.js";
import { isoTime } from "../core/base/time.js";
import { isDecision } from "../sdk/client/connection.js";
import { FileLogReader } from "../service/audit/file-reader.js";
import { Masker } from "../service/audit/mask.js";
import { explain, type Page, type Search } from "../service/audit/reader.js";
import { optionalConfig } from "./inputs.js";
import { logDirectoriesOf, withProgress, type LogOptions } from "./log-source.js";
import { decisionWord, describeGrant, paint, printable, verdictLines, type Outcome } from "./output.js";
import { call, type ServiceOptions } from "./service-link.js";

const SEARCH_OPTIONS = [
  "since",
  "until",
  "principal",
  "agent",
  "task",
  "code",
  "warning",
  "root",
  "trace",
  "decision",
  "limit",
  "cursor",
] as const;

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

type Source = LogOptions & ServiceOptions;

async function findDecision(options: Source, id: string): Promise<ExplainedDecision | undefined> {
  if (options.url === undefined) {
    const stored = await new FileLogReader(await logDirectoriesOf(options)).find(id);
    return stored && explain(stored, new Masker((await optionalConfig(options))?.decision_log.mask ?? []));
  }
  return call<ExplainedDecision>(options, "admin", isDecision, "GET", `/v1/decisions/${encodeURIComponent(id)}`).catch(
    (error: unknown) => {
      // Whatever else listens at a wrong URL answers 404 too.
      if (messageOf(error).includes("no decision with this id")) return undefined;
      throw error;
    },
  );
}

async function findPage(options: Source & Search): Promise<Page> {
  if (options.url === undefined) {
    const directories = await logDirectoriesOf(options);
    return withProgress(directories, (onProgress) => new FileLogReader(directories).search(options, { onProgress }));
  }
  const query = new URLSearchParams(
    SEARCH_OPTIONS.flatMap((name) => (options[name] === undefined ? [] : [[name, String(options[name])]])),
  );
  const isPage = (answer: unknown): boolean => isRecord(answer) && Array.isArray(answer.decisions);
  return call<Page>(options, "admin", isPage, "GET", `/v1/decisions?${query.toString()}`);
}

export async function show(options: Source, id: string): Promise<Outcome> {
  const decision = await findDecision(options, id);
  if (!decision)
    return { yes: false, json: { error: "no such decision" }, lines: [`This log has no decision ${printable(id)}.`] };
  const {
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
      `${decisionWord(decision)}  ${printable(`${phase} at ${isoTime(time)}, asked by ${client} for ${principal}, under policy ${policy}`)}`,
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
      ...(decision.target_url === undefined ? [] : [printable(`  to ${decision.target_url}`)]),
      ...(decision.root === undefined ? [] : [printable(`  the whole request: audit search --root=${decision.root}`)]),
      ...(decision.trace_id === undefined ? [] : [printable(`  its trace: audit search --trace=${decision.trace_id}`)]),
      ...waived.map(({ code, reason }) => printable(`  ${code} was waived: ${reason}`)),
    ],
  };
}

function summaryLine(decision: LoggedDecision): string {
  const { decision_id: id, time, phase, agents, task, reasons } = decision;
  const what = [
    agents?.at(-1) ?? "(unverified)",
    task.actions.slice(0, 3).map(describeAction).join(", "),
    [...new Set(reasons.map(({ code }) => code))].join(", "),
  ];
  return `${printable(id)}  ${isoTime(Math.floor(time))}  ${decisionWord(decision)}  ${printable(`${phase.padEnd(7)}  ${what.filter(Boolean).join("  ")}`)}`;
}

export async function search(options: Source & Search): Promise<Outcome> {
  const page = await findPage(options);
  const more = page.next === undefined ? [] : [`There are more: add --cursor ${page.next}`];
  return {
    yes: page.decisions.length > 0,
    json: page,
    lines:
      page.decisions.length > 0
        ? [...page.decisions.map(summaryLine), ...more]
        : ["No decision matches. A name or an id must be given in full."],
  };
}
