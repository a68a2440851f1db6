import type { Approval } from "../core/api/types.js";
import { api } from "./api.js";
import { attempt, el, facts, field, newAlert, utc, type Child } from "./dom.js";

/** As JSON, so that the text "5" is not taken for the number, and with what is invisible or reorders a line spelt out. */
function exactly(value: unknown): HTMLElement {
  const escape = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return el("pre", {}, JSON.stringify(value, null, 2).replace(/[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu, escape));
}

function callOf({ actions, resolved }: Approval): HTMLElement[] {
  return actions.map(({ scope, resource, args, omitted }, index) =>
    facts({
      Action: el("strong", {}, scope),
      Resource: resource !== undefined && exactly(resource),
      Opens: resolved[index]?.length ? exactly(resolved[index]) : undefined,
      Arguments: args && exactly(args),
      "Not shown, and free to change": omitted?.join(", "),
    }),
  );
}

function card(approval: Approval, answered: (news: string) => Promise<void>): HTMLElement {
  const { id, rules, principal, holder, agents, phase, context, target, grant, masked } = approval;
  const alert = newAlert();
  const note = field("Note", "note", { maxlength: "2000" });
  const button = (label: string, approve: boolean): HTMLElement => {
    const element = el("button", { type: "button", class: approve ? "" : "quiet" }, label);
    element.addEventListener("click", () => {
      attempt(alert, async () => {
        await api("POST", `approvals/${id}`, { approve, note: note.querySelector("input")?.value || undefined });
        await answered(approve ? "Approved. " : "Rejected. ");
      });
    });
    return element;
  };
  return el(
    "article",
    { class: "approval" },
    el("h2", {}, rules.map(({ message }) => message).join("; ")),
    facts({
      [phase === "send" ? "To be handed to" : "Asked by"]: holder,
      For: principal,
      Through: agents.slice(0, -1).join(" → "),
      At: target,
      Granting: grant && exactly(grant),
      Context: context && exactly(context),
      Expires: utc(approval.expires_at),
      Masked: masked && "Credentials are shown as [masked]. The approval covers their real values.",
    }),
    ...callOf(approval),
    el("div", { class: "answer" }, note, button("Approve", true), button("Reject", false)),
    alert,
  );
}

export async function approvalsPage(): Promise<Child[]> {
  const cards = el("div");
  const status = el("p", { class: "muted", role: "status", tabindex: "-1" });
  // It is never reloaded by itself: another card could slide under a finger.
  const load = async (news = ""): Promise<void> => {
    const { approvals, total } = await api<{ approvals: Approval[]; total: number }>("GET", "approvals");
    cards.replaceChildren(...approvals.map((approval) => card(approval, load)));
    status.textContent = `${news}${total} waiting${total > approvals.length ? "; these are the oldest" : ""}.`;
    if (news) status.focus();
  };
  await load();
  return [el("h1", {}, "Approvals"), status, cards];
}
