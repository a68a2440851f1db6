import { INFALLIBLE } from "../../core/builtins/catalog.js";
import type { Printer } from "../../core/builtins/host.js";
import { builtInBundle, type Bundle } from "../../core/policy/bundle.js";
import { GateInputSchema } from "../../core/policy/input.js";
import type { Config } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import { loadData } from "./data.js";
import { findBadCalls } from "./dead-rules.js";
import { requireLoadable } from "./loadable.js";
import { metered } from "./meter.js";
import { buildWasm } from "./opa.js";
import { findStrayRules, runRegoTests } from "./rego-tests.js";
import { runCases, runMustDeny } from "./run-cases.js";
import { checkAndParse, compileSite, isSite, literalsOf, readsEveryValue, refuse } from "./site-rules.js";
import { builtInFiles, isCaseFile, isDataFile, isMisnamed, isRegoTest, isRule, select, type Files } from "./source.js";
import { parseModules, type Module } from "./syntax.js";

export interface Compiled {
  bundle: Bundle;
  /** The rules that went into it. */
  rules: Files;
  /** How many must-deny cases its edited gates passed. */
  mustDeny: number;
}

/** The gates' built-ins are WASM's own, so an edit may use only those that the shipped gates are tested with. */
async function compileEditedGates(
  gates: Files,
  shipped: Files,
  replaced: string[],
): Promise<{ wasm: Uint8Array<ArrayBuffer>; modules: Module[] }> {
  const [all, originals] = await Promise.all([checkAndParse(gates, GateInputSchema), parseModules(shipped)]);
  const modules = all.filter(({ file }) => replaced.includes(file));
  const tested = originals.flatMap(({ rules }) => rules).flatMap(({ calls }) => calls.map(({ builtin }) => builtin));
  const available = new Set([...tested, ...INFALLIBLE, "print"]);
  refuse(findBadCalls(gates, modules, available, () => "a gate cannot call it, so use it in a site rule"));
  return { wasm: metered(await buildWasm(gates)), modules };
}

/** The team's files that are not just copies of shipped ones. */
async function ownFiles(files: Files): Promise<Files> {
  const builtIn = await builtInFiles();
  return select(files, (path) => files.get(path) !== builtIn.get(path));
}

/** Lays a team's files over the built-in ones, and compiles them. Throws an InputError that says why, if they are not safe to use. */
export async function compilePolicy(files: Files, config: Config): Promise<Compiled> {
  const shipped = select(await builtInFiles(), isRule);
  const own = await ownFiles(files);
  const ownRules = [...select(own, isRule).keys()];
  const siteFiles = ownRules.filter(isSite);
  const replaced = ownRules.filter((path) => !isSite(path));
  refuse(
    [...files.keys()]
      .filter(isMisnamed)
      .map(
        (path) => `${path}:1: it looks like Rego, and only a file that ends in .rego is loaded; rename or remove it`,
      ),
  );
  refuse(
    replaced
      .filter((path) => !shipped.has(path))
      .map((path) => `${path}: it is neither under site/ nor at the path of a built-in file; move it under site/`),
  );
  const rules = new Map([...shipped, ...select(own, isRule)]);
  const data = loadData(select(own, isDataFile));
  const tests = select(own, isRegoTest);
  refuse(findStrayRules(tests, await parseModules(tests)));

  const gates =
    replaced.length > 0
      ? await compileEditedGates(
          select(rules, (path) => !isSite(path)),
          shipped,
          replaced,
        )
      : undefined;
  const { modules: siteModules = [], ...site } = siteFiles.length > 0 ? await compileSite(rules, data, config) : {};
  const modules = [...siteModules, ...(gates?.modules ?? [])];
  const bundle: Bundle = {
    ...builtInBundle(),
    ...site,
    edited_gates: gates?.wasm,
    data,
    site_files: siteFiles,
    replaced,
    literals: literalsOf(modules),
    reads_every_value: readsEveryValue(modules),
    time_zones: config.time_zones,
  };
  requireLoadable(bundle);
  return { bundle, rules, mustDeny: gates ? await runMustDeny(gates.wasm) : 0 };
}

/** Runs the team's own tests. Returns how many of each kind passed. */
export async function testPolicy(
  files: Files,
  { bundle, rules }: Compiled,
  config: Config,
  print?: Printer,
): Promise<{ rego: number; cases: number }> {
  const own = await ownFiles(files);
  return {
    rego: await runRegoTests(rules, select(own, isRegoTest), {
      settings: settingsOf(config),
      data: bundle.data,
      print,
    }),
    cases: await runCases(bundle, select(own, isCaseFile), config, print),
  };
}

export async function compileAndTest(files: Files, config: Config): Promise<Bundle> {
  const compiled = await compilePolicy(files, config);
  await testPolicy(files, compiled, config);
  return compiled.bundle;
}
