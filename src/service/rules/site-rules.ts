import { InputError } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import type { Files } from "./source.js";

interface Term {
  type: string;
  value: unknown;
}

interface Module {
  package: { path: Term[] };
  rules?: { head: { ref?: Term[] } }[];
}

/** What a site rule may read besides its input. The gates read another input, so asking them would silently never match. */
const READABLE = ["hopgate.site", "hopgate.lib", "settings"];

const dotted = (path: Term[]): string =>
  path
    .slice(1)
    .map(({ value }) => String(value))
    .join(".");
const isUnder = (name: string, root: string): boolean => `${name}.`.startsWith(`${root}.`);

function* termsOf(node: unknown): Generator<Term> {
  if (typeof node !== "object" || node === null) return;
  if (isRecord(node) && typeof node.type === "string" && "value" in node) yield node as unknown as Term;
  for (const child of Object.values(node)) yield* termsOf(child);
}

/** `path:line` of the first mention of `text` outside a comment. */
export function locate(files: Files, path: string, text: string): string {
  const line = (files.get(path) ?? "")
    .split("\n")
    .findIndex((candidate) => !candidate.trimStart().startsWith("#") && candidate.includes(text));
  return `${path}:${Math.max(line, 0) + 1}`;
}

export function literalsOf(trees: Iterable<unknown>): string[] {
  const strings = [...trees].flatMap((tree) =>
    [...termsOf(tree)].filter(({ type }) => type === "string").map(({ value }) => value as string),
  );
  return [...new Set(strings)].filter((text) => text.length <= 64).sort();
}

export function readsEveryValue(trees: Iterable<unknown>): boolean {
  const refs = [...trees].flatMap((tree) => [...termsOf(tree)].filter(({ type }) => type === "ref"));
  return refs.some(({ value }) => {
    const steps = value as Term[];
    if (["walk", "json", "yaml"].includes(steps[0]?.value as string)) return true;
    return steps.some(
      (step, at) => ["args", "context"].includes(step.value as string) && steps[at + 1]?.type !== "string",
    );
  });
}

/** Checks that the files under `site/` can only deny, and writes the module that gathers their denials. */
export function siteEntry(files: Files, trees: Map<string, unknown>): string {
  const problems: string[] = [];
  const denying = new Set<string>();
  for (const path of files.keys()) {
    const module = trees.get(path) as Module;
    const name = dotted(module.package.path);
    if (!isUnder(name, "hopgate.site"))
      problems.push(
        `${locate(files, path, "package")}: a file under site/ must be in package hopgate.site or below, not ${name}`,
      );
    for (const { head } of module.rules ?? []) {
      const at = head.ref?.findIndex(({ value }) => value === "deny") ?? -1;
      if (at >= 0)
        denying.add(
          [...module.package.path.slice(1), ...(head.ref?.slice(0, at + 1) ?? [])]
            .map(({ value }) => `[${JSON.stringify(value)}]`)
            .join(""),
        );
    }
    for (const { type, value } of termsOf(module)) {
      const ref = type === "ref" ? (value as Term[]) : [];
      if (ref[0]?.value !== "data" || READABLE.some((root) => isUnder(dotted(ref), root))) continue;
      problems.push(`${locate(files, path, "data.")}: a site rule can read only data.${READABLE.join(", data.")}`);
    }
  }
  if (problems.length === 0 && denying.size === 0)
    problems.push("site/: no file has a rule named deny, so nothing would ever be denied");
  if (problems.length > 0) throw new InputError([...new Set(problems)].join("\n"));

  // A `deny` that is not a set of reasons, such as `deny if …`, denies too.
  const rules = [...denying].sort().map((ref) => `denials contains denial if some denial in _each(data${ref})\n`);
  const each =
    '_each(deny) := deny if {\n\ttype_name(deny) in {"set", "array"}\n} else := [deny] if {\n\tnot deny in {false, {}}\n}\n';
  return ["package hopgate.site_entry\n", ...rules, each].join("\n");
}
