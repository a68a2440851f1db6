import type { PolicyStatus } from "../core/api/types.js";
import { api } from "./api.js";
import { el, facts, utc, type Child } from "./dom.js";

export async function policyPage(): Promise<Child[]> {
  const {
    revision,
    loaded_at: loadedAt,
    site_files: siteFiles,
    replaced,
    error,
  } = await api<PolicyStatus>("GET", "policy");
  const files = (paths: string[]): Child => (paths.length > 0 ? el("pre", {}, paths.join("\n")) : "none");
  return [
    el("h1", {}, "Policy"),
    el("h2", {}, "In force"),
    facts({
      Revision: el("code", {}, revision),
      Loaded: utc(loadedAt),
      "Site rules": files(siteFiles),
      "Built-in files replaced": files(replaced),
    }),
    el("h2", {}, "Last edit"),
    error
      ? el(
          "div",
          { class: "panel blamed" },
          el("p", { class: "reason" }, `Rejected at ${utc(error.at)}. The policy above stays in force.`),
          el("pre", {}, error.message),
        )
      : el("p", { class: "panel" }, "The policy in force is the one on disk."),
  ];
}
