import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { LoggedDecision, Overview } from "../../core/api/types.js";
import { RANGES } from "../data/ranges.js";
import { go, linkTo } from "../data/visit.js";
import { Button, Field, Form } from "./controls.js";
import { Text } from "./text.js";

const MAIN_FILTERS = { agent: "Agent", code: "Reason" };
const MORE_FILTERS = {
  principal: "Principal",
  warning: "Warning",
  task: "Task id",
  trace: "Trace id",
  root: "Request",
};
const TIME_FILTERS = { since: "Since (UTC)", until: "Until (UTC)" };
const NEAR_NAMES_SHOWN = 8;

type Filters = Record<string, string>;
type Suggestions = Record<string, string[]>;

/** The full names that are configured, were counted lately, or are in the list, by filter. */
export function suggestionsFrom(overview: Overview | undefined, decisions: LoggedDecision[]): Suggestions {
  const merge = (counted: { name: string }[] = [], others: string[] = []): string[] => [
    ...new Set([...counted.map(({ name }) => name), ...others]),
  ];
  const listedAgents = decisions.flatMap(({ agents = [] }) => agents);
  return {
    agent: merge(overview?.top.agents, [...(overview?.agents ?? []), ...listedAgents]),
    code: merge(overview?.top.reasons),
    principal: merge(overview?.top.principals),
    warning: merge(overview?.top.warnings),
  };
}

/** An address may hold Unix seconds or an ISO time; the field takes neither. */
function fieldTime(time = ""): string {
  const date = new Date(/^[\d.]+$/.test(time) ? Number(time) * 1000 : time);
  return Number.isNaN(date.getTime()) ? "" : date.toISOString().slice(0, 19).replace(/:00$/, "");
}

function Choice({
  label,
  name,
  initial,
  options,
}: {
  label: string;
  name: string;
  initial?: string;
  options: string[][];
}): VNode {
  // Held here, or a render for new suggestions would undo the choice.
  const [chosen, setChosen] = useState(initial ?? "");
  return (
    <label>
      {label}
      <select name={name} value={chosen} onChange={(event) => setChosen(event.currentTarget.value)}>
        {options.map(([value, text]) => (
          <option value={value}>{text}</option>
        ))}
      </select>
    </label>
  );
}

export function FilterForm({ filters, suggestions }: { filters: Filters; suggestions: Suggestions }): VNode {
  const fields = (labels: Filters): VNode[] =>
    Object.entries(labels).map(([name, label]) => (
      <Field label={label} name={name} initial={filters[name]} suggestions={suggestions[name]} />
    ));
  const search = ({ since, until, ...rest }: Filters): void => {
    // The form shows both, and the one that was just changed is the one that is meant.
    const rangeChosen = rest.minutes !== undefined && rest.minutes !== filters.minutes;
    const times = rangeChosen ? {} : { since: since && `${since}Z`, until: until && `${until}Z` };
    go(linkTo.decisions({ ...rest, ...times, minutes: times.since ? undefined : rest.minutes }));
  };
  const ranges = Object.entries(RANGES).map(([minutes, length]) => [minutes, `last ${length}`]);
  const outcomes = ["allow", "deny", "observed"].map((outcome) => [outcome, outcome]);
  return (
    <Form search onSubmit={search}>
      {fields(MAIN_FILTERS)}
      <Choice label="Decision" name="decision" initial={filters.decision} options={[["", "any"], ...outcomes]} />
      <Choice label="Time" name="minutes" initial={filters.minutes} options={[["", "any"], ...ranges]} />
      <Button look="primary">Search</Button>
      <details open={Object.keys({ ...MORE_FILTERS, ...TIME_FILTERS }).some((name) => name in filters)}>
        <summary>More filters</summary>
        <div class="fields">
          {fields(MORE_FILTERS)}
          {Object.entries(TIME_FILTERS).map(([name, label]) => (
            <Field label={label} name={name} type="datetime-local" initial={fieldTime(filters[name])} />
          ))}
        </div>
      </details>
    </Form>
  );
}

/** A filter takes a whole name, so a part of one leads to the names that have it. */
export function NoMatch({ filters, suggestions }: { filters: Filters; suggestions: Suggestions }): VNode {
  const near = Object.entries(suggestions).flatMap(([filter, names]) => {
    const typed = filters[filter];
    if (!typed || names.includes(typed)) return [];
    return names.filter((name) => name.toLowerCase().includes(typed.toLowerCase())).map((name) => ({ filter, name }));
  });
  return (
    <div class="panel">
      No decision matches.{near.length > 0 && " Did you mean:"}
      <ul>
        {near.slice(0, NEAR_NAMES_SHOWN).map(({ filter, name }) => (
          <li>
            <a href={linkTo.decisions({ ...filters, [filter]: name })}>
              <Text value={name} brief />
            </a>
          </li>
        ))}
      </ul>
    </div>
  );
}
