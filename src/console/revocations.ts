import type { Revocation } from "../core/api/types.js";
import { api } from "./api.js";
import { attempt, el, field, newAlert, onSubmit, row, table, utc, type Child } from "./dom.js";

const SHOWN = 200;
const SELECTORS = {
  issuer: "Issuer",
  grantee: "Grantee",
  principal: "Principal",
  jti: "Token id (jti)",
  key: "Key thumbprint",
  scope: "Scope",
} as const;

const selectorOf = (revocation: Revocation): string =>
  (Object.keys(SELECTORS) as (keyof typeof SELECTORS)[])
    .flatMap((name) => (revocation[name] === undefined ? [] : `${name}=${revocation[name]}`))
    .join(" ");

export async function revocationsPage(): Promise<Child[]> {
  const rows = el("tbody");
  const alert = newAlert();
  const status = el("p", { class: "muted", role: "status", tabindex: "-1" });

  const revocationRow = (revocation: Revocation): HTMLElement => {
    const selector = selectorOf(revocation);
    const lift = el("button", { type: "button", class: "quiet", "aria-label": `Lift ${selector}` }, "Lift");
    lift.addEventListener("click", () => {
      if (!confirm(`Lift this revocation? The tokens that it stops will work again.\n\n${selector}`)) return;
      attempt(alert, async () => {
        await api("DELETE", `revocations/${encodeURIComponent(revocation.id)}`);
        await load("Lifted. ");
        status.focus();
      });
    });
    return row(
      utc(revocation.epoch),
      el("code", {}, selector),
      revocation.allow_reissue ? "tokens issued until then" : "all tokens",
      revocation.reason,
      revocation.client,
      lift,
    );
  };

  const load = async (news = ""): Promise<void> => {
    const { revocations, total } = await api<{ revocations: Revocation[]; total: number }>(
      "GET",
      `revocations?limit=${SHOWN}`,
    );
    rows.replaceChildren(...revocations.reverse().map(revocationRow));
    status.textContent = `${news}${total} in force${total > SHOWN ? `; these are the newest ${SHOWN}, and hopgate revoke --list has them all` : ""}.`;
  };

  const form = el(
    "form",
    { class: "panel" },
    ...Object.entries({ ...SELECTORS, reason: "Reason" }).map(([name, label]) => field(label, name)),
    field("Spare tokens issued from now on", "allow_reissue", { type: "checkbox" }),
    field("Exact names, as written", "exact", { type: "checkbox" }),
    el("button", {}, "Revoke"),
  );
  onSubmit(form, ({ allow_reissue: spare, exact, ...members }) => {
    attempt(alert, async () => {
      await api("POST", "revocations", { ...members, allow_reissue: spare !== undefined, exact: exact !== undefined });
      form.reset();
      await load("Revoked. ");
    });
  });
  await load();
  const explanation = el(
    "p",
    { class: "muted" },
    "A revocation hits each token, at any hop, that matches every field you fill in. A name that ends in * is a prefix.",
  );
  return [
    el("h1", {}, "Revocations"),
    explanation,
    form,
    alert,
    status,
    table(["Since", "Matches", "Hits", "Reason", "By", "Action"], rows),
  ];
}
