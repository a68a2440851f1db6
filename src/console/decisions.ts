import type { LoggedDecision } from "../core/api/types.js";
import { api } from "./api.js";
import { attempt, el, field, newAlert, onSubmit, outcome, row, table, utc, type Child } from "./dom.js";

const TEXT_FILTERS = { agent: "Agent", principal: "Principal", task: "Task id", code: "Reason code" };
const TIME_FILTERS = { since: "Since (UTC)", until: "Until (UTC)" };

function decisionRow({ decision_id: id, time, allow, phase, agents, task, reasons }: LoggedDecision): HTMLElement {
  const scopes = [...new Set(task.actions.map(({ scope }) => scope))];
  const link = el("a", { href: `#/decisions/${encodeURIComponent(id)}` }, utc(time));
  return row(
    link,
    outcome(allow),
    phase,
    agents?.at(-1) ?? "not verified",
    el("code", {}, scopes.slice(0, 4).join(", ")),
    el("code", {}, [...new Set(reasons.map(({ code }) => code))].join(", ")),
  );
}

function filterForm(query: URLSearchParams): HTMLFormElement {
  const outcomes = ["", "allow", "deny"].map((value) =>
    el("option", { value, ...(query.get("decision") === value && { selected: "" }) }, value || "any"),
  );
  const form = el(
    "form",
    { role: "search" },
    el("label", {}, "Decision", el("select", { name: "decision" }, ...outcomes)),
    ...Object.entries(TEXT_FILTERS).map(([name, label]) => field(label, name, { value: query.get(name) ?? "" })),
    ...Object.entries(TIME_FILTERS).map(([name, label]) =>
      field(label, name, { type: "datetime-local", value: query.get(name)?.replace("Z", "") ?? "" }),
    ),
    el("button", {}, "Search"),
  );
  return onSubmit(form, (values) => {
    const filters = Object.entries(values).map(([name, value]) => [name, name in TIME_FILTERS ? `${value}Z` : value]);
    const hash = `#/decisions?${new URLSearchParams(filters).toString()}`;
    if (location.hash === hash) dispatchEvent(new Event("hashchange"));
    else location.hash = hash;
  });
}

export async function decisionsPage(query: URLSearchParams): Promise<Child[]> {
  const rows = el("tbody");
  const alert = newAlert();
  const older = el("button", { type: "button", class: "quiet" }, "Show older");
  const asked = new URLSearchParams(query);
  const load = async (): Promise<HTMLElement[]> => {
    const { decisions, next } = await api<{ decisions: LoggedDecision[]; next?: string }>(
      "GET",
      `decisions?${asked.toString()}`,
    );
    const added = decisions.map(decisionRow);
    rows.append(...added);
    older.hidden = next === undefined;
    asked.set("cursor", next ?? "");
    return added;
  };
  older.addEventListener("click", () => {
    attempt(alert, async () => (await load())[0]?.querySelector("a")?.focus());
  });
  const found = (await load()).length > 0;
  const listing = found
    ? table(["Time", "Decision", "Phase", "Holder", "Actions", "Reasons"], rows)
    : el("p", { class: "panel muted" }, "No decision matches.");
  return [el("h1", {}, "Decisions"), filterForm(query), listing, alert, older];
}
