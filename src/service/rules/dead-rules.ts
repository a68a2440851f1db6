// What would compile, and then never deny. Each function returns its findings, with their files and lines.
import { messageOf } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { adviceFor, LITERAL_CHECKS } from "../../core/builtins/catalog.js";
import { readsAt } from "../../core/policy/site-input.js";
import { inputReads } from "./input-reads.js";
import { isOutcome, outcomeOf, SITE, type Outcome } from "./site-entry.js";
import type { Files } from "./source.js";
import {
  fixedSteps,
  locate,
  locateRule,
  overlaps,
  reachableFrom,
  startsWith,
  stepsOf,
  termsOf,
  type Module,
  type Path,
  type Rule,
  type Term,
} from "./syntax.js";

const LIBRARY = ["data", "hopgate", "lib"];
const dotted = (path: Path): string => path.join(".");

export function findMisplaced(files: Files, modules: Module[]): string[] {
  return modules
    .filter(({ path }) => !startsWith(path, SITE) && ["hopgate", "settings"].includes(path[1] as string))
    .map(
      ({ file, path }) =>
        `${locate(files, file, "package")}: a file under site/ must be in package hopgate.site or below, or be a library outside hopgate and settings, not ${dotted(path.slice(1))}`,
    );
}

function valueAt(document: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined) return document;
  return isRecord(document) && Object.hasOwn(document, step) ? valueAt(document[step], rest) : undefined;
}

/** `data` is the whole document that the rules will have, with the settings. */
export function findBadReferences(files: Files, modules: Module[], rules: Rule[], data: object): string[] {
  const exists = (path: Path): boolean =>
    valueAt({ data }, path) !== undefined || rules.some((rule) => overlaps(rule.path, path));
  return modules.flatMap(({ file, imports, rules: own }) =>
    [...imports, ...own.flatMap(({ references }) => references)].flatMap((path) => {
      if (path[0] !== "data") return [];
      const last = path.at(-1) as string;
      const at = (): string => locate(files, file, dotted(path), `.${last}`, last);
      // The gates read another input, so asking them would silently never match.
      const readsGates = overlaps(path, ["data", "hopgate"]) && !startsWith(path, SITE) && !startsWith(path, LIBRARY);
      if (readsGates && !rules.some((rule) => startsWith(path, rule.path)))
        return [`${at()}: of data.hopgate, a site rule can read only data.hopgate.site and data.hopgate.lib`];
      if (exists(path)) return [];
      const source =
        path[1] === "settings" ? "setting in this configuration" : "rule, and no data.json or data.yaml has it";
      return [`${at()}: ${dotted(path)} does not exist: there is no such ${source}`];
    }),
  );
}

/** The references that a rule looks into: with `in`, or with a step that is not fixed. */
function searchedBy({ calls, tree }: Rule): Term[] {
  const withIn = calls.filter(({ builtin }) => builtin.startsWith("internal.member_"));
  const isIndexed = (term: Term): boolean => fixedSteps(stepsOf(term)).length < stepsOf(term).length;
  return [...withIn.flatMap(({ args }) => args.slice(-1)), ...[...termsOf(tree)].filter(isIndexed)].filter(
    ({ type }) => type === "ref" || type === "var",
  );
}

/** In Rego nothing is in a string, so a list of one that was written without its brackets would match nobody. */
export function findSearchesOfScalars(files: Files, modules: Module[], data: object): string[] {
  return modules
    .flatMap(({ rules }) => rules)
    .flatMap((rule) =>
      searchedBy(rule).flatMap((term) => {
        const [root = "", ...rest] = fixedSteps(stepsOf(term));
        const meaning = rule.names.get(root);
        const path = meaning ? [...meaning, ...rest] : undefined;
        const value = path && valueAt({ data }, path);
        if (!path || value === undefined || isRecord(value) || Array.isArray(value)) return [];
        const at = locate(files, rule.file, dotted([root, ...rest]), root);
        return [`${at}: ${dotted(path)} is not a list or an object, so nothing is ever in it; write it as one`];
      }),
    );
}

export function findDataConflicts(files: Files, modules: Module[], data: object): string[] {
  // Data may be beside a rule, but not at its path, and on the way there it must be objects.
  const conflicts = ({ path }: Rule): boolean =>
    path.some((_, index) => {
      const value = valueAt({ data }, path.slice(0, index + 1));
      return value !== undefined && (index === path.length - 1 || !isRecord(value));
    });
  return modules
    .flatMap(({ rules }) => rules.filter(conflicts))
    .map((rule) => `${locateRule(files, rule)}: ${dotted(rule.path)} is both a rule and data; rename one`);
}

/** A constant or a function may be spare, and so may a library's other rules if some rule of it is used. */
export function findUnused(files: Files, modules: Module[]): string[] {
  const rules = modules.flatMap((module) => module.rules);
  const used = reachableFrom(rules.filter(isOutcome), rules);
  const usedPackages = new Set(
    modules.filter((module) => module.rules.some((rule) => used.has(rule))).map(({ path }) => dotted(path)),
  );
  const advice =
    "only a set named deny, warn, limit, mark or needs_approval, in package hopgate.site or below, has an effect";
  return modules.flatMap(({ file, path, rules: own }) => {
    const unused = own.filter(
      (rule) =>
        !used.has(rule) &&
        (rule.kind === "set" ||
          ["deny", "warn"].includes(rule.name) ||
          (rule.kind === "conditional" && startsWith(path, SITE))),
    );
    if (unused.length > 0)
      return unused.map((rule) => `${locateRule(files, rule)}: nothing reads ${rule.name}; ${advice}`);
    if (own.length === 0 || usedPackages.has(dotted(path))) return [];
    return [`${locate(files, file, "package")}: nothing uses the package ${dotted(path.slice(1))}; ${advice}`];
  });
}

/** `rules` are all of them, the library's too. */
export function findBadUsesOfMarks(files: Files, rules: Rule[]): string[] {
  const adding = (name: Outcome): Rule[] => rules.filter((rule) => outcomeOf(rule, name));
  const namesMarks = (rule: Rule): boolean => Object.hasOwn(Object(inputReads([rule])) as object, "marks");
  if (adding("mark").length === 0)
    return rules
      .filter(namesMarks)
      .map((rule) => `${locateRule(files, rule)}: it reads input.marks, and no rule adds to mark`);
  return [...reachableFrom(adding("limit"), rules)]
    .filter((rule) => readsAt(inputReads([rule]), "marks") !== undefined)
    .map(
      (rule) =>
        `${locateRule(files, rule)}: a limit cannot depend on input.marks, or on the whole input; read marks in a deny`,
    );
}

export function findBadCalls(
  files: Files,
  modules: Module[],
  available: ReadonlySet<string>,
  advise = adviceFor,
): string[] {
  return modules.flatMap(({ file, rules }) =>
    rules
      .flatMap(({ calls }) => calls)
      .flatMap(({ builtin, args }) => {
        if (!available.has(builtin))
          return [
            `${locate(files, file, builtin, '$"', "$`")}: the built-in ${builtin} is not available; ${advise(builtin)}`,
          ];
        return LITERAL_CHECKS.flatMap(([name, position, check]) => {
          const { type, value } = args[position] ?? {};
          if (name !== builtin || type !== "string") return [];
          try {
            check(value as string);
            return [];
          } catch (error) {
            const at = locate(files, file, JSON.stringify(value), `\`${value as string}\``, builtin);
            return [`${at}: ${builtin} would always fail: ${messageOf(error)}`];
          }
        });
      }),
  );
}
