import type { Action, Constraint, ExplainedDecision, Hop, Reason } from "../core/api/types.js";
import { api } from "./api.js";
import { el, facts, outcome, utc, type Child } from "./dom.js";

const GATE_MARKS = { pass: "✓", fail: "✗", waived: "waived:", not_checked: "not checked:" };

const describe = ({ key, ...bound }: Constraint): string =>
  [key, ...Object.entries(bound).map(([type, value]) => `${type} ${JSON.stringify(value)}`)].join(" ");
const termsOf = ({ scopes, constraints }: Pick<Hop, "scopes" | "constraints">): string[] => [
  ...scopes,
  ...constraints.map(describe),
];
const pairsOf = (values: object = {}): string =>
  Object.entries(values)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");

function reasonText({ gate, code, message }: Reason): HTMLElement {
  return el("p", { class: "reason" }, el("code", {}, `✗ ${gate}/${code} `), message);
}

/** What the hop no longer says is struck out. This compares text; what covers what is the policy's to say, in its reasons. */
function hopItem(hop: Hop, index: number, { hops, reasons }: ExplainedDecision): HTMLElement {
  const blame = reasons.filter((reason) => reason.hop === index);
  const own = termsOf(hop);
  const parent = hops[index - 1];
  const widens = (term: string): boolean =>
    blame.some(({ code, message }) => code === "not_narrower" && message.includes(` ${term},`));
  return el(
    "li",
    { class: blame.length > 0 ? "panel blamed" : "panel" },
    el("div", {}, el("span", { class: "muted" }, `Hop ${index} `), el("span", { class: "name" }, hop.client_id)),
    el("div", { class: "muted" }, `from ${hop.iss}, until ${utc(hop.exp)} ${pairsOf(hop.ctx)}`),
    el(
      "div",
      { class: "row" },
      ...own.map((term) => el("span", { class: widens(term) ? "chip fail" : "chip" }, term)),
      ...(parent ? termsOf(parent) : [])
        .filter((term) => !own.includes(term))
        .map((term) => el("del", { class: "chip", title: "In the parent's grant, and not in this one" }, term)),
    ),
    ...blame.map(reasonText),
  );
}

function actionItem(
  { scope, resource = "", args }: Action,
  index: number,
  { reasons, resolved }: ExplainedDecision,
): HTMLElement {
  const blame = reasons.filter((reason) => reason.action === index);
  const opens = resolved?.[index] ?? [];
  return el(
    "li",
    { class: blame.length > 0 ? "panel blamed" : "panel" },
    el("code", {}, [scope, resource, pairsOf(args)].filter(Boolean).join(" ")),
    opens.length > 0 &&
      el(
        "div",
        { class: "muted" },
        `opens ${opens.slice(0, 10).join(", ")}${opens.length > 10 ? ` and ${opens.length - 10} more` : ""}`,
      ),
    ...blame.map(reasonText),
  );
}

export async function decisionPage(id: string): Promise<Child[]> {
  const decision = await api<ExplainedDecision>("GET", `decisions/${id}`);
  const {
    allow,
    phase,
    fault,
    gates,
    hops,
    task,
    reasons,
    effective,
    budgets = [],
    limits = [],
    marks = [],
    waived = [],
    warnings = [],
  } = decision;
  const general = reasons.filter(
    ({ hop, action }) => hops[hop ?? -1] === undefined && task.actions[action ?? -1] === undefined,
  );
  const section = (heading: string, content: Child): Child[] => (content ? [el("h2", {}, heading), content] : []);
  const chain =
    hops.length > 0
      ? el("ol", { class: "chain" }, ...hops.map((hop, index) => hopItem(hop, index, decision)))
      : el("p", { class: "panel muted" }, "The chain did not verify, so the log has only its hashes.");
  const details = facts({
    Time: utc(decision.time),
    Client: decision.client,
    Principal: decision.principal,
    Task: task.id,
    Context: pairsOf(task.context),
    Narrow: decision.narrow && termsOf({ scopes: [], constraints: [], ...decision.narrow }).join("; "),
    Budgets: budgets.map(({ key, hop, remaining }) => `${key} at hop ${hop}: ${remaining} left`).join("; "),
    Limits: limits.map(({ code, per, remaining }) => `${code}: ${remaining} left this ${per}`).join("; "),
    Approval: decision.approval?.id,
    "New marks": marks.join("; "),
    Waived: waived.map(({ code, reason }) => `${code} (${reason})`).join("; "),
    Warnings: warnings.map(({ code, message }) => `${code}: ${message}`).join("; "),
    Policy: el("code", {}, decision.policy),
    Id: el("code", {}, decision.decision_id),
  });
  return [
    el("h1", {}, outcome(allow), phase, fault && el("span", { class: "muted" }, fault)),
    el(
      "ul",
      { class: "row", "aria-label": "Gates" },
      ...Object.entries(gates).map(([gate, status]) =>
        el("li", { class: `badge ${status}` }, `${GATE_MARKS[status]} ${gate}`),
      ),
    ),
    ...section("Reasons", general.length > 0 && el("div", { class: "panel blamed" }, ...general.map(reasonText))),
    el(
      "div",
      { class: "columns" },
      el("section", {}, ...section("Chain", chain)),
      el(
        "section",
        {},
        ...section(
          "Actions",
          task.actions.length > 0 &&
            el("ol", { class: "stack" }, ...task.actions.map((action, index) => actionItem(action, index, decision))),
        ),
        ...section(
          "Effective authority",
          effective &&
            el(
              "div",
              { class: "panel row" },
              effective.scopes.length === 0 && "nothing",
              ...termsOf(effective).map((term) => el("span", { class: "chip" }, term)),
            ),
        ),
        ...section("Request", details),
      ),
    ),
  ];
}
