// Runs a team's *_test.rego on the evaluator that decides. `opa test` has other built-ins, and would promise too much.
import { InputError } from "../../core/base/errors.js";
import { AVAILABLE } from "../../core/builtins/catalog.js";
import { Host, type Printer } from "../../core/builtins/host.js";
import { Engine, EvaluationError } from "../../core/policy/engine.js";
import type { Settings } from "../../core/policy/settings.js";
import { findBadCalls, findBadReferences } from "./dead-rules.js";
import { buildEntries, checkAndParse, isSite, refuse, siteSources } from "./site-rules.js";
import { select, type Files } from "./source.js";
import { locateRule, reachableFrom, toReference, type Module, type Rule } from "./syntax.js";

const isTest = ({ path }: Rule): boolean => path.at(-1)?.startsWith("test_") === true;

/** What is in a test file is not deployed, so a rule there that no test reads was meant for somewhere else. */
export function findStrayRules(files: Files, modules: Module[]): string[] {
  const rules = modules.flatMap((module) => module.rules);
  const used = reachableFrom(
    rules.filter(({ name }) => /^(todo_)?test_/.test(name)),
    rules,
  );
  return rules
    .filter((rule) => /^(deny|warn)\b/.test(rule.name) || (rule.kind === "set" && !used.has(rule)))
    .map(
      (rule) =>
        `${locateRule(files, rule)}: ${rule.name} is in a test file, so it would never be in force; move it, or rename the file`,
    );
}

/** Rego joins rules of one name with "or", which would hide the one that fails. */
function findHiddenTests(files: Files, tests: Rule[]): string[] {
  const names = tests.map(({ path }) => toReference(path));
  return tests
    .filter(
      (test, index) => test.isParameterised || test.kind === "set" || names.indexOf(names[index] as string) < index,
    )
    .map(
      (test) =>
        `${locateRule(files, test)}: ${test.name} is more than one test, so a failure could go unseen; give each its own name, or use every`,
    );
}

interface Context {
  settings: Settings;
  data: object;
  print: Printer | undefined;
}

async function run(
  sources: Files,
  testFiles: Files,
  areGates: boolean,
  { settings, data, print }: Context,
): Promise<number> {
  if (testFiles.size === 0) return 0;
  const all = await checkAndParse(sources, {});
  const modules = all.filter(({ file }) => testFiles.has(file));
  const rules = all.flatMap((module) => module.rules);
  const tests = modules.flatMap((module) => module.rules).filter((rule) => isTest(rule) && rule.kind !== "function");
  refuse([...findHiddenTests(sources, tests), ...findBadCalls(sources, modules, AVAILABLE)]);
  if (!areGates) refuse(findBadReferences(sources, modules, rules, { ...data, settings }));

  const bodies = tests.map(
    ({ path }, index) => `input.test == ${index}\n\titem := ${toReference(path)} with input as {}`,
  );
  const wasm = await buildEntries(sources, { test: bodies }, areGates ? [] : reachableFrom(tests, rules));
  const engine = new Engine(new WebAssembly.Module(wasm), settings, { data, host: new Host(print) });
  const failures = tests.flatMap((test, index) => {
    const heading = `${locateRule(sources, test)}: ${test.name}`;
    try {
      return (engine.evaluate("test", { test: index }) as unknown[]).includes(true) ? [] : [`${heading}: FAIL`];
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      return [`${heading}: ERROR: ${error.message}`];
    }
  });
  if (failures.length > 0) throw new InputError(["Tests fail:", ...failures].join("\n"));
  return tests.length;
}

/** Returns how many passed. A test in a built-in gate's directory runs with the gates, and any other with the site rules. */
export async function runRegoTests(rules: Files, tests: Files, context: Context): Promise<number> {
  const gates = select(rules, (path) => !isSite(path));
  const gateDirectories = new Set([...gates.keys()].map((path) => path.split("/")[0]));
  const ofGates = select(tests, (path) => gateDirectories.has(path.split("/")[0]));
  const ofSite = select(tests, (path) => !ofGates.has(path));
  const passed = await run(siteSources(rules, ofSite), ofSite, false, context);
  return passed + (await run(new Map([...gates, ...ofGates]), ofGates, true, context));
}
