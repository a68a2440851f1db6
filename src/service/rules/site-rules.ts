import { InputError } from "../../core/base/errors.js";
import { AVAILABLE } from "../../core/builtins/catalog.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { siteInputSchema } from "../../core/policy/input.js";
import type { Config } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import {
  findBadCalls,
  findBadReferences,
  findBadUsesOfMarks,
  findDataConflicts,
  findMisplaced,
  findSearchesOfScalars,
  findUnused,
} from "./dead-rules.js";
import { inputReads } from "./input-reads.js";
import { metered } from "./meter.js";
import { buildWasm, checkRego } from "./opa.js";
import { ENTRY_FILE, entryModule, MANIFEST, outcomeBodies, type Outcome } from "./site-entry.js";
import { select, type Files } from "./source.js";
import { parseModules, reachableFrom, termsOf, type Module, type Rule, type Term } from "./syntax.js";

export const isSite = (path: string): boolean => path.startsWith("site/");

export function refuse(problems: string[]): void {
  if (problems.length > 0) throw new InputError([...new Set(problems)].slice(0, 100).join("\n"));
}

/** `opa check` words a syntax error best, so its failure comes first. */
export async function checkAndParse(files: Files, schema: object): Promise<Module[]> {
  const [check, modules] = await Promise.allSettled([checkRego(files, schema), parseModules(files)]);
  if (check.status === "rejected") throw check.reason;
  if (modules.status === "rejected") throw modules.reason;
  return modules.value;
}

/** The site rules, with the shipped library if they may use it. */
export function siteSources(rules: Files, tests: Files = new Map()): Files {
  const own = new Map([...select(rules, isSite), ...tests]);
  const mayUseLibrary = [...own.values()].some((text) => /\blib\b/.test(text));
  return new Map([...own, ...select(rules, (path) => mayUseLibrary && path.startsWith("lib/"))]);
}

/** Compiles `sources`, to be asked through `entries`. `used` are the rules whose built-ins are replaced. */
export async function buildEntries(
  sources: Files,
  entries: Record<string, string[]>,
  used: Iterable<Rule>,
): Promise<Uint8Array<ArrayBuffer>> {
  const files = new Map([...sources, [ENTRY_FILE, entryModule(entries, used)], [".manifest", MANIFEST]]);
  return metered(
    await buildWasm(
      files,
      Object.keys(entries).map((name) => `hopgate/site_entry/${name}`),
    ),
  );
}

export async function compileSite(
  rules: Files,
  data: object,
  config: Config,
): Promise<Pick<Bundle, "site" | "sets" | "inputs"> & { modules: Module[] }> {
  const sources = siteSources(rules);
  const schema = siteInputSchema(config.time_zones);
  const all = await checkAndParse(sources, schema);
  const modules = all.filter(({ file }) => isSite(file));
  const allRules = all.flatMap((module) => module.rules);
  refuse(findMisplaced(sources, modules));
  refuse([
    ...findBadCalls(sources, modules, AVAILABLE),
    ...findBadReferences(sources, modules, allRules, { ...data, settings: settingsOf(config) }),
    ...findSearchesOfScalars(sources, modules, data),
    ...findDataConflicts(sources, modules, data),
  ]);
  // A misspelt reference leaves a rule unused too, and says more.
  refuse(findUnused(sources, modules));

  refuse(findBadUsesOfMarks(sources, allRules));

  const bodiesOf = (name: Outcome): string[] => outcomeBodies(allRules, name);
  const entries = {
    denials: bodiesOf("deny"),
    warnings: bodiesOf("warn"),
    limits: bodiesOf("limit"),
    marks: bodiesOf("mark"),
    approvals: bodiesOf("needs_approval"),
  };
  const used = reachableFrom(
    modules.flatMap((module) => module.rules),
    allRules,
  );
  refuse(
    findBadCalls(
      sources,
      all.map((module) => ({ ...module, rules: module.rules.filter((rule) => used.has(rule)) })),
      AVAILABLE,
    ),
  );
  return {
    site: await buildEntries(sources, entries, used),
    sets: (["warn", "limit", "mark", "needs_approval"] as const).filter((name) => bodiesOf(name).length > 0),
    inputs: inputReads(used),
    modules,
  };
}

export function literalsOf(modules: Module[]): string[] {
  const strings = [...termsOf(modules.map(({ tree }) => tree))].filter(({ type }) => type === "string");
  return [...new Set(strings.map(({ value }) => value as string))].filter((text) => text.length <= 64).sort();
}

export function readsEveryValue(modules: Module[]): boolean {
  const refs = [...termsOf(modules.map(({ tree }) => tree))].filter(({ type }) => type === "ref");
  return refs.some(({ value }) => {
    const steps = value as Term[];
    if (["walk", "json"].includes(steps[0]?.value as string)) return true;
    return steps.some(
      (step, at) => ["args", "context"].includes(step.value as string) && steps[at + 1]?.type !== "string",
    );
  });
}
