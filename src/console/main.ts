import { api, session } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { decisionPage } from "./decision.js";
import { decisionsPage } from "./decisions.js";
import { attempt, el, field, newAlert, onSubmit, type Child } from "./dom.js";
import { policyPage } from "./policy.js";
import { revocationsPage } from "./revocations.js";

const main = document.querySelector("main") as HTMLElement;
const nav = document.querySelector("nav") as HTMLElement;
let visits = 0;

function signInPage(): Child[] {
  const alert = newAlert();
  const form = el(
    "form",
    {},
    field("An admin's or an approver's token", "token", { type: "password", required: "" }),
    el("button", {}, "Sign in"),
  );
  onSubmit(form, ({ token = "" }) => {
    attempt(alert, async () => {
      const isAdmin = await api("GET", "policy", undefined, token).then(Boolean, () => false);
      if (!isAdmin) await api("GET", "approvals", undefined, token);
      session.token = token;
      if (!isAdmin) location.hash = "#/approvals";
      await show();
    });
  });
  return [el("div", { class: "panel sign-in" }, el("h1", {}, "Sign in"), form, alert)];
}

async function pageAt(section: string, id: string | undefined, query: URLSearchParams): Promise<Child[]> {
  if (session.token === null) return signInPage();
  if (section === "revocations") return revocationsPage();
  if (section === "approvals") return approvalsPage();
  if (section === "policy") return policyPage();
  return id ? decisionPage(id) : decisionsPage(query);
}

async function show(): Promise<void> {
  const visit = ++visits;
  const { pathname, searchParams } = new URL(location.hash.slice(1), location.origin);
  const [section = "decisions", id] = pathname.split("/").filter(Boolean);
  const page: Child[] = await pageAt(section, id, searchParams).catch((error: unknown) => [
    el("h1", {}, "That did not work"),
    el("p", { class: "error", role: "alert" }, (error as Error).message),
  ]);
  // A slow answer must not replace a later page.
  if (visit !== visits) return;
  nav.hidden = session.token === null;
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  main.replaceChildren(...page.filter((child) => child instanceof Node));
  const heading = main.querySelector("h1");
  heading?.setAttribute("tabindex", "-1");
  (nav.hidden ? main.querySelector("input") : heading)?.focus();
}

document.querySelector("#sign-out")?.addEventListener("click", () => {
  session.token = null;
  void show();
});
addEventListener("hashchange", () => void show());
await show();
