import { InputError, withSubject } from "../../core/base/errors.js";
import { builtInBundle, readBundle, type Bundle } from "../../core/policy/bundle.js";
import { GateInputSchema, siteInputSchema } from "../../core/policy/input.js";
import { Policy } from "../../core/policy/policy.js";
import { NO_SETTINGS } from "../../core/policy/settings.js";
import type { Config } from "../config/schema.js";
import { buildWasm, checkRego, parseRego, testRego } from "./opa.js";
import { runCases, runMustDeny } from "./run-cases.js";
import { literalsOf, locate, readsEveryValue, siteEntry } from "./site-rules.js";
import { builtInFiles, isCaseFile, isRegoTest, isRule, select, type Files } from "./source.js";

const isSite = (path: string): boolean => path.startsWith("site/");

export interface Compiled {
  bundle: Bundle;
  /** The rules that went into it. */
  rules: Files;
  /** How many must-deny cases it passed. */
  mustDeny: number;
}

/** Lays a team's files over the built-in ones, and compiles them. Throws an InputError that says why, if they are not safe to use. */
export async function compilePolicy(files: Files, config: Config): Promise<Compiled> {
  const builtIn = select(await builtInFiles(), isRule);
  const own = select(files, isRule);
  if (own.size === 0) return { bundle: builtInBundle(), rules: builtIn, mustDeny: 0 };

  const strays = [...own.keys()].filter((path) => !isSite(path) && !builtIn.has(path));
  if (strays.length > 0)
    throw new InputError(
      strays
        .map((path) => `${path}: it is neither under site/ nor at the path of a built-in file; move it under site/`)
        .join("\n"),
    );
  const site = select(own, isSite);
  const replaced = [...own.keys()].filter((path) => !isSite(path) && own.get(path) !== builtIn.get(path));
  const rules = new Map([...builtIn, ...own]);

  const [trees, ...checks] = await Promise.allSettled([
    parseRego(select(own, (path) => isSite(path) || replaced.includes(path))),
    site.size > 0 &&
      checkRego(
        select(rules, (path) => isSite(path) || path.startsWith("lib/")),
        siteInputSchema(config.time_zones),
      ),
    own.size > site.size &&
      checkRego(
        select(rules, (path) => !isSite(path)),
        GateInputSchema,
      ),
  ]);
  // `opa check` words a syntax error best, so its failure comes first.
  for (const outcome of checks) if (outcome.status === "rejected") throw outcome.reason;
  if (trees.status === "rejected") throw trees.reason;

  const wasm = await (site.size > 0
    ? buildWasm(new Map([...rules, ["site_entry.rego", siteEntry(site, trees.value)]]), ["hopgate/site_entry/denials"])
    : buildWasm(rules));
  const bundle = {
    wasm,
    site_files: [...site.keys()],
    replaced,
    literals: literalsOf(trees.value.values()),
    reads_every_value: readsEveryValue(trees.value.values()),
    time_zones: config.time_zones,
  };
  return { bundle, rules, mustDeny: await checkCompiled(bundle, own) };
}

/** The checks that need no compiler. */
async function checkCompiled(bundle: Bundle, sources: Files): Promise<number> {
  const missing = withSubject("the compiled policy cannot be loaded", () =>
    new Policy(bundle, NO_SETTINGS).missingBuiltins(),
  ).map((name) => {
    const path = [...sources].find(([, text]) => text.includes(name))?.[0];
    const advice = name.startsWith("time.") ? "; use input.now or input.local_time" : "";
    return `${path === undefined ? "the policy" : locate(sources, path, name)}: the built-in ${name} is not available in WASM${advice}`;
  });
  if (missing.length > 0) throw new InputError(missing.join("\n"));
  return runMustDeny(bundle);
}

/** Runs the team's own tests. Returns how many of each kind passed. */
export async function testPolicy(
  files: Files,
  { bundle, rules }: Compiled,
  config: Config,
): Promise<{ rego: number; cases: number }> {
  const builtIn = await builtInFiles();
  const own = select(files, (path) => files.get(path) !== builtIn.get(path));
  const tests = select(own, isRegoTest);
  const [rego, cases] = await Promise.all([
    tests.size > 0 ? testRego(new Map([...rules, ...tests])) : 0,
    runCases(bundle, select(own, isCaseFile), config),
  ]);
  return { rego, cases };
}

export async function compileAndTest(files: Files, config: Config): Promise<Bundle> {
  const compiled = await compilePolicy(files, config);
  await testPolicy(files, compiled, config);
  return compiled.bundle;
}

export async function loadBundle(path: string): Promise<Bundle> {
  const bundle = readBundle(path);
  await checkCompiled(bundle, new Map());
  return bundle;
}
