import { renameSync, writeFileSync } from "node:fs";
import { InputError } from "../core/base/errors.js";
import { readKey } from "../core/keys/parse-keys.js";
import { revisionOf, type Bundle } from "../core/policy/bundle.js";
import { formatBundle } from "../service/rules/bundle-file.js";
import { DEFAULT_CONFIG } from "../service/rules/cases.js";
import { compilePolicy, testPolicy } from "../service/rules/compile.js";
import { readPolicyDir } from "../service/rules/source.js";
import { optionalConfig, type ConfigOption } from "./inputs.js";
import { count, paint, printable, type Outcome } from "./output.js";

/** A policy that is at fault is a "no"; a missing directory or compiler is a failure to run. */
async function examine(
  options: ConfigOption,
  given: string | undefined,
  withTests: boolean,
  use?: (bundle: Bundle) => Promise<string>,
): Promise<Outcome> {
  const config = (await optionalConfig(options)) ?? DEFAULT_CONFIG;
  const directory = given ?? config.policy_dir;
  if (directory === undefined) throw new InputError("name a policy directory, or set policy_dir in the configuration");
  const files = await readPolicyDir(directory);
  const printed: string[] = [];
  const shown = (): string[] => printed.map((line) => `print: ${printable(line)}`);
  try {
    const compiled = await compilePolicy(files, config);
    const tests = withTests ? await testPolicy(files, compiled, config, (line) => printed.push(line)) : undefined;
    const { bundle, mustDeny } = compiled;
    const revision = revisionOf(bundle);
    return {
      yes: true,
      json: {
        ok: true,
        revision,
        site_files: bundle.site_files,
        replaced: bundle.replaced,
        must_deny: mustDeny,
        tests,
        printed,
      },
      lines: [
        ...shown(),
        `${paint("green", "OK")}  revision ${revision}, with ${count(bundle.site_files.length, "site file")}`,
        ...bundle.replaced.map((path) => `  replaces the built-in ${printable(path)}`),
        ...(mustDeny > 0 ? [`  ${count(mustDeny, "must-deny case")} denied`] : []),
        ...(tests ? [`  ${count(tests.rego, "Rego test")} and ${count(tests.cases, "YAML case")} passed`] : []),
        ...(use ? [await use(bundle)] : []),
      ],
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return {
      yes: false,
      json: { ok: false, error: error.message, printed },
      lines: [...shown(), paint("red", "REJECTED"), ...error.message.replaceAll("\t", "  ").split("\n").map(printable)],
    };
  }
}

export const check = (options: ConfigOption, directory?: string): Promise<Outcome> =>
  examine(options, directory, false);

export const test = (options: ConfigOption, directory?: string): Promise<Outcome> => examine(options, directory, true);

export function build(options: ConfigOption & { out: string; key?: string }, directory?: string): Promise<Outcome> {
  const key = options.key === undefined ? undefined : readKey(options.key);
  if (key && key.d === undefined) throw new InputError(`${options.key} must hold a private Ed25519, P-256 or RSA key`);
  return examine(options, directory, true, async (bundle) => {
    // A server may be watching the file.
    writeFileSync(`${options.out}.part`, await formatBundle(bundle, key));
    renameSync(`${options.out}.part`, options.out);
    return `  wrote ${printable(options.out)}${key ? ", signed" : ""}`;
  });
}
