import type { Task } from "../../core/api/types.js";
import { CUT_PREFIX } from "./fit.js";
import type { DecisionRecord } from "./format.js";
import { MASKED } from "./mask-values.js";

// A record's placeholders, for what was masked or cut.

function holdsPlaceholder(value: unknown): boolean {
  const text = JSON.stringify(value) ?? "";
  return text.includes(MASKED) || text.includes(CUT_PREFIX);
}

/** Another policy could need the paths that were left out. */
const isAbridged = (facts: DecisionRecord["facts"]): boolean =>
  facts?.resolutions.some(({ abridged }) => abridged !== undefined) === true;

/** Nothing that a judgement reads was masked or cut. */
export function isComplete({ cut, task, audience, narrow, caller, resolved, facts }: DecisionRecord): boolean {
  return !cut && !isAbridged(facts) && !holdsPlaceholder([task, audience, narrow, caller, resolved, facts]);
}

/** The gates need something that the record no longer has. */
export function lacksFacts({ cut = {}, task, audience, narrow, caller, facts }: DecisionRecord): boolean {
  const wholes = [
    audience,
    narrow,
    caller,
    facts?.marks,
    facts?.resolutions.map(({ named }) => named),
    Object.keys(task.context ?? {}),
  ];
  const perAction = task.actions.map(({ scope, omitted, args }) => [scope, omitted, Object.keys(args ?? {})]);
  return "facts" in cut || "narrow" in cut || isAbridged(facts) || holdsPlaceholder([wholes, perAction]);
}

/** The names by which a rule would read a placeholder. */
export function withheldNames({ task, resolved, facts }: DecisionRecord): Set<string> {
  const names = new Set<string>();
  const collect = (members: object | undefined): void => {
    for (const [name, value] of Object.entries(members ?? {}) as [string, unknown][]) {
      if (!holdsPlaceholder(value)) continue;
      if (!Array.isArray(members)) names.add(name);
      if (typeof value === "object") collect(value as object);
    }
  };
  const opens = facts?.opens ?? resolved;
  collect({ id: task.id, resolved: opens, resources: opens, url: facts?.target?.url });
  collect(task.context);
  for (const { resource, resolved: given, args } of task.actions) {
    collect({ resource, resolved: given });
    collect(args);
  }
  return names;
}

/** The task without the arguments and context that hold a placeholder. */
export function withoutWithheld(task: Task): Task {
  const kept = <T>(members: Record<string, T> | undefined): Record<string, T> | undefined =>
    members && Object.fromEntries(Object.entries(members).filter(([, value]) => !holdsPlaceholder(value)));
  return {
    ...task,
    context: kept(task.context),
    actions: task.actions.map((action) => ({ ...action, args: kept(action.args) })),
  };
}

/** Version 1 of the log has no path's kind, and no host's port. */
export function lacksResources({ task, facts }: DecisionRecord): boolean {
  return (facts?.resolutions ?? []).some(
    ({ problem, named, kinds, port }, index) =>
      problem === null && named !== null && !task.actions[index]?.resolved && !kinds && port === undefined,
  );
}
