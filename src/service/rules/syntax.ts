// Reads OPA's syntax trees: which rules a file defines, and what each of them refers to and calls.
import { isRecord } from "../../core/base/json.js";
import { parseRego } from "./opa.js";
import type { Files } from "./source.js";

export interface Term {
  type: string;
  value: unknown;
}

interface RuleTree {
  head: { ref: Term[]; key?: Term; value?: Term; args?: Term[] };
  body?: { terms: unknown }[];
  default?: boolean;
}

interface ModuleTree {
  package: { path: Term[] };
  imports?: { alias?: string; path: Term }[];
  rules?: RuleTree[];
}

/** The steps of a reference, from `data` or `input`, as far as they are fixed. */
export type Path = string[];

export interface Rule {
  file: string;
  path: Path;
  /** As it is written at the start of its line. */
  name: string;
  kind: "function" | "set" | "constant" | "conditional";
  /** Its head has a variable, as in `test_it[name]`. */
  isParameterised: boolean;
  tree: unknown;
  /** What the names in it stand for: `input`, `data`, its imports and its package's rules. */
  names: ReadonlyMap<string, Path>;
  references: Path[];
  calls: { builtin: string; args: Term[] }[];
}

export interface Module {
  file: string;
  tree: unknown;
  path: Path;
  imports: Path[];
  rules: Rule[];
}

export const startsWith = (path: Path, prefix: Path): boolean => prefix.every((step, index) => path[index] === step);
export const overlaps = (a: Path, b: Path): boolean => startsWith(a, b) || startsWith(b, a);

/** A path as Rego source, whatever characters its steps have. */
export const toReference = ([root, ...steps]: Path): string =>
  `${root}${steps.map((step) => `[${JSON.stringify(step)}]`).join("")}`;

export const isTerm = (node: unknown): node is Term =>
  isRecord(node) && typeof node.type === "string" && "value" in node;

export function* termsOf(node: unknown): Generator<Term> {
  if (typeof node !== "object" || node === null) return;
  if (isTerm(node)) yield node;
  for (const child of Object.values(node)) yield* termsOf(child);
}

export function fixedSteps([root, ...steps]: Term[]): Path {
  const firstVariable = steps.findIndex(({ type }) => type !== "string");
  return [root, ...steps.slice(0, firstVariable < 0 ? undefined : firstVariable)].map((step) => String(step?.value));
}

export const stepsOf = (term: Term): Term[] => (term.type === "ref" ? (term.value as Term[]) : [term]);

/** A local variable that has a rule's name counts as that rule, which can only make a rule look used. */
function usesOf(tree: RuleTree, names: Map<string, Path>): Pick<Rule, "references" | "calls"> {
  const references: Path[] = [];
  const calls: Rule["calls"] = [];
  const visitCall = ([operator, ...args]: Term[]): void => {
    const path = fixedSteps(stepsOf(operator as Term));
    if (names.has(path[0] as string)) visit(operator);
    else calls.push({ builtin: path.join("."), args });
    visit(args);
  };
  const visit = (node: unknown): void => {
    if (typeof node !== "object" || node === null) return;
    if (!isTerm(node)) {
      for (const [name, child] of Object.entries(node))
        if (name === "terms" && Array.isArray(child)) visitCall(child as Term[]);
        // A rule's own name, and what a `with` replaces, are not read.
        else if (name !== "ref" && name !== "target") visit(child);
    } else if (node.type === "call") {
      visitCall(node.value as Term[]);
    } else if (node.type === "ref" || node.type === "var") {
      const steps = stepsOf(node);
      const [root = "", ...rest] = fixedSteps(steps);
      const meaning = names.get(root);
      if (meaning) references.push([...meaning, ...rest]);
      visit(steps[0]?.type === "var" ? steps.slice(1) : steps);
    } else {
      if (node.type === "templatestring") calls.push({ builtin: "internal.template_string", args: [] });
      visit(node.value);
    }
  };
  visit([tree, tree.head.ref.slice(1)]);
  return { references, calls };
}

function kindOf({ head, body = [], default: isDefault }: RuleTree): Rule["kind"] {
  if (head.args) return "function";
  if (!head.value) return "set";
  const alwaysHolds = body.every(({ terms }) => isTerm(terms) && terms.value === true);
  return alwaysHolds && !isDefault ? "constant" : "conditional";
}

export async function parseModules(files: Files): Promise<Module[]> {
  const trees = (files.size > 0 ? await parseRego(files) : new Map()) as Map<string, ModuleTree>;
  const namesByPackage = new Map<string, Map<string, Path>>();
  for (const tree of trees.values()) {
    const path = fixedSteps(tree.package.path);
    const names =
      namesByPackage.get(toReference(path)) ??
      new Map([
        ["data", ["data"]],
        ["input", ["input"]],
      ]);
    for (const { head } of tree.rules ?? [])
      names.set(String(head.ref[0]?.value), [...path, String(head.ref[0]?.value)]);
    namesByPackage.set(toReference(path), names);
  }
  return [...trees].map(([file, tree]) => {
    const path = fixedSteps(tree.package.path);
    const imports = (tree.imports ?? [])
      .map(({ alias, path: term }) => ({ alias, steps: fixedSteps(stepsOf(term)) }))
      .filter(({ steps }) => steps[0] === "data" || steps[0] === "input");
    const names = new Map(namesByPackage.get(toReference(path)));
    for (const { alias, steps } of imports) names.set(alias ?? (steps.at(-1) as string), steps);
    const rules = (tree.rules ?? []).map((rule): Rule => {
      const own = fixedSteps(rule.head.ref);
      const isParameterised = own.length < rule.head.ref.length;
      return {
        file,
        path: [...path, ...own],
        name: own.join("."),
        kind: kindOf(rule),
        isParameterised,
        tree: rule,
        names,
        ...usesOf(rule, names),
      };
    });
    return { file, tree, path, imports: imports.map(({ steps }) => steps), rules };
  });
}

/** `path:line` of the first of `texts` that the file has outside a comment. OPA's trees have no positions. */
export function locate(files: Files, path: string, ...texts: string[]): string {
  const lines = (files.get(path) ?? "")
    .split("\n")
    .map((line) => (line.trimStart().startsWith("#") ? "" : `\n${line}`));
  const found = texts.map((text) => lines.findIndex((line) => line.includes(text))).find((index) => index >= 0);
  return `${path}:${(found ?? 0) + 1}`;
}

export const locateRule = (files: Files, { file, name }: Rule): string =>
  locate(files, file, `\n${name} `, `\ndefault ${name} `, `\n${name}`, name);

/** `roots`, and every rule that they lead to. */
export function reachableFrom(roots: Rule[], rules: Rule[]): Set<Rule> {
  const reached = new Set(roots);
  const followed = new Set<string>();
  for (const { references } of reached) {
    for (const reference of references) {
      if (reference[0] !== "data" || followed.has(toReference(reference))) continue;
      followed.add(toReference(reference));
      for (const rule of rules) if (overlaps(rule.path, reference)) reached.add(rule);
    }
  }
  return reached;
}
