import { AVAILABLE } from "../dist/core/builtins/catalog.js";

const OPERATORS = /^(and|assign|div|eq|equal|gte?|lte?|minus|mul|neq|or|plus|rem|internal\..*)$/;

/** The table of built-ins in docs/policy.md, with the comments that mark its place. */
export function listBuiltins() {
  const families = new Map([["", []]]);
  for (const name of [...AVAILABLE].filter((each) => !OPERATORS.test(each)).sort()) {
    const prefix = name.slice(0, name.indexOf(".") + 1);
    families.set(prefix, [...(families.get(prefix) ?? []), `\`${name.slice(prefix.length)}\``]);
  }
  const rows = [...families].map(([prefix, names]) => `| ${prefix && `\`${prefix}\``} | ${names.join(", ")} |`);
  return ["<!-- builtins -->", "| Prefix | Names |", "|---|---|", ...rows, "<!-- /builtins -->"].join("\n");
}
