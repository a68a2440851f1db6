// Finds the parts of their input that rules can read, since passing it in is half of an evaluation. Any use that is not
// understood here counts as reading the whole value.
import { ANY_KEY, type Reads } from "../../core/policy/site-input.js";
import { isTerm, stepsOf, type Path, type Rule, type Term } from "./syntax.js";

/** `whole` is false where only the keys matter. */
function add(reads: Reads, [step, ...rest]: Path, whole: boolean): Reads {
  if (reads === true || step === undefined) return whole || reads;
  const members = new Map(Object.entries(reads));
  return Object.fromEntries(members.set(step, add(members.get(step) ?? {}, rest, whole)));
}

function readsOf({ tree, names }: Rule): [path: Path, whole: boolean][] {
  const found: [Path, boolean][] = [];
  /** What a variable may stand for. Scopes are ignored, which can only add to it. */
  const bound = new Map([...names].filter(([, path]) => path[0] === "input").map(([name, path]) => [name, [path]]));
  const pathsOf = (term: Term): Path[] => {
    const [root, ...steps] = stepsOf(term);
    const rest = steps.map(({ type, value }) => (type === "string" ? (value as string) : ANY_KEY));
    return root?.type === "var" ? (bound.get(root.value as string) ?? []).map((path) => [...path, ...rest]) : [];
  };
  const read = (term: Term, whole: boolean): void => {
    for (const path of pathsOf(term)) found.push([whole ? path : [...path, ANY_KEY], whole]);
    const steps = stepsOf(term);
    visit(steps[0]?.type === "var" ? steps.slice(1) : steps);
  };
  const isReference = (term: Term | undefined): term is Term & { type: "ref" | "var" } =>
    term?.type === "ref" || term?.type === "var";

  // Of each `some x in REF` and `some i, x in REF`: its x, and its REF.
  const declared = new Set<unknown>();
  const iterated = new Set<unknown>();
  const bind = (node: unknown): void => {
    if (typeof node !== "object" || node === null) return;
    const [declaration] = "symbols" in node ? (node.symbols as Term[]) : [];
    const [variable, domain] = declaration?.type === "call" ? (declaration.value as Term[]).slice(-2) : [];
    if (variable?.type === "var" && isReference(domain) && pathsOf(domain).length > 0) {
      const name = variable.value as string;
      // A name that is bound twice could lead back to itself.
      if (!bound.has(name)) {
        bound.set(
          name,
          pathsOf(domain).map((path) => [...path, ANY_KEY]),
        );
        declared.add(variable);
        iterated.add(domain);
      }
    }
    Object.values(node).forEach(bind);
  };
  const visit = (node: unknown): void => {
    if (typeof node !== "object" || node === null || declared.has(node)) return;
    if (!isTerm(node)) return Object.values(node).forEach(visit);
    const [operator, counted, ...others] = node.type === "call" ? (node.value as Term[]) : [];
    const isCount =
      operator &&
      stepsOf(operator)
        .map(({ value }) => value)
        .join(".") === "count" &&
      !names.has("count");
    if (isCount && isReference(counted) && others.length === 0) read(counted, false);
    else if (isReference(node)) read(node, !iterated.has(node));
    else visit(node.value);
  };
  bind(tree);
  visit(tree);
  return found;
}

export function inputReads(rules: Iterable<Rule>): Reads {
  let reads: Reads = {};
  for (const rule of rules) for (const [path, whole] of readsOf(rule)) reads = add(reads, path.slice(1), whole);
  return reads;
}
