// Writes the Rego through which a team's rules are asked. `with` gives them built-ins that answer as OPA's do, and that
// fail the evaluation where OPA's would quietly be undefined.
import { GUARDED, HOSTED } from "../../core/builtins/catalog.js";
import { HOST_CALL } from "../../core/builtins/host.js";
import { startsWith, toReference, type Path, type Rule } from "./syntax.js";

export const SITE = ["data", "hopgate", "site"];

export const OUTCOMES = ["deny", "warn", "limit", "mark", "needs_approval"] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** The set that a rule adds to, if it is one that has an effect. */
export function outcomeOf({ path, kind }: Rule, name: Outcome): Path | undefined {
  if (!startsWith(path, SITE)) return undefined;
  // `limit := 500` is a constant, and `needs_approval if …` a condition, as any team might write them.
  if (name !== "deny" && name !== "warn") return kind === "set" && path.at(-1) === name ? path : undefined;
  const at = path.indexOf(name, SITE.length);
  return kind !== "function" && at >= 0 ? path.slice(0, at + 1) : undefined;
}

export const isOutcome = (rule: Rule): boolean => OUTCOMES.some((name) => outcomeOf(rule, name) !== undefined);

/** core/builtins/values.ts reads what `_pack` writes. A `deny` that is not a set of reasons, such as `deny if …`, denies too. */
const HELPERS = `
_pack(value) := value if {
	is_string(value)
} else := {"number": json.marshal(value)} if {
	is_number(value)
} else := [[count(path), type_name(node), _key(path), _scalar(node)] | walk(value, [path, node])]

_key(path) := json.marshal(path[count(path) - 1]) if {
	count(path) > 0
} else := ""

_scalar(node) := "" if {
	type_name(node) in {"array", "object", "set"}
} else := json.marshal(node)

_digits(integer) := count(text) if {
	is_number(integer)
	text := json.marshal(integer)
	not contains(text, ".")
	not contains(text, "e")
	not contains(text, "E")
}

_each(outcome) := outcome if {
	type_name(outcome) in {"set", "array"}
} else := [outcome] if {
	not outcome in {false, {}}
}
`;

/** An integer of 19 digits fits OPA's 64 bits, so WASM's own answer is the same, and the host need not be asked. */
const EXACT_WHEN = new Map([
  ["plus", "{\n\t_digits(a) <= 18\n\t_digits(b) <= 18\n}"],
  ["minus", "{\n\t_digits(a) <= 18\n\t_digits(b) <= 18\n}"],
  ["mul", "{\n\t_digits(a) <= 9\n\t_digits(b) <= 9\n}"],
]);

const aliasOf = (builtin: string): string => `_${builtin.replaceAll(".", "_")}`;

function replacementOf(builtin: string): string {
  const parameters = ["a", "b", "c"].slice(0, GUARDED.get(builtin) ?? HOSTED.get(builtin)?.length);
  const head = `${aliasOf(builtin)}(${parameters.join(", ")})`;
  const own = `${builtin}(${parameters.join(", ")})`;
  const ask = (args: string[]): string => `json.unmarshal(${HOST_CALL}([${[`"${builtin}"`, ...args].join(", ")}]))`;
  const hosted = ask(parameters.map((name) => `_pack(${name})`));
  const onIntegers = `${head} := ${own} if ${EXACT_WHEN.get(builtin)}`;
  if (builtin === "minus") return `${onIntegers} else := a - b if {\n\tis_set(a)\n\tis_set(b)\n} else := ${hosted}`;
  if (EXACT_WHEN.has(builtin)) return `${onIntegers} else := ${hosted}`;
  if (HOSTED.has(builtin)) return `${head} := ${hosted}`;
  // These two are undefined for an empty collection, and that is no failure.
  const unlessEmpty = builtin === "max" || builtin === "min" ? " if not a in {[], set()}" : "";
  // In a set, OPA takes null for the least member only if there is no other.
  const withoutNull = builtin === "min" ? "min(a - {null}) if {\n\tis_set(a)\n\tcount(a) > 1\n} else := " : "";
  return `${head} := ${withoutNull}result if {\n\tresult := ${own}\n} else := ${ask([])}${unlessEmpty}`;
}

/** In Rego 1 `contains` is a keyword, which `with` cannot name. So this one file is in Rego 0. */
export const ENTRY_FILE = "site_entry.rego";
export const MANIFEST = JSON.stringify({ rego_version: 1, file_rego_versions: { [`/${ENTRY_FILE}`]: 0 } });

/** A module with an entry point for each of `entries`: the set of what any of its bodies gives as `item`. */
export function entryModule(entries: Record<string, string[]>, rules: Iterable<Rule>): string {
  const called = new Set([...rules].flatMap(({ calls }) => calls.map(({ builtin }) => builtin)));
  const replaced = [...called].filter((builtin) => GUARDED.has(builtin) || HOSTED.has(builtin)).sort();
  const replacements = replaced.map((builtin) => ` with ${builtin} as ${aliasOf(builtin)}`).join("");
  const points = Object.entries(entries).flatMap(([name, bodies]) => [
    `${name} := items if {\n\titems := _${name}${replacements}\n}`,
    ...(bodies.length > 0 ? bodies : ["some item in []"]).map((body) => `_${name}[item] {\n\t${body}\n}`),
  ]);
  return [
    "package hopgate.site_entry",
    "import future.keywords.if\nimport future.keywords.in",
    ...points,
    ...replaced.map(replacementOf),
    HELPERS,
  ].join("\n\n");
}

export function outcomeBodies(rules: Rule[], name: Outcome): string[] {
  const sets = rules.map((rule) => outcomeOf(rule, name)).filter((path) => path !== undefined);
  return [...new Set(sets.map(toReference))].sort().map((set) => `some item in _each(${set})`);
}
