import { setImmediate } from "node:timers/promises";
import type { Verdict } from "../../core/api/types.js";
import { InputError, listFaults, messageOf } from "../../core/base/errors.js";
import type { Printer } from "../../core/builtins/host.js";
import { builtInBundle, type Bundle } from "../../core/policy/bundle.js";
import { Policy } from "../../core/policy/policy.js";
import type { Config } from "../config/schema.js";
import { DEFAULT_CONFIG, judgeCase, parseCases, settingsForCases, type Case, type CaseFile } from "./cases.js";
import { builtInFiles, isCaseFile, select, type Files } from "./source.js";

/** Why a verdict is not what a case expects, if it is not. */
type Comparison = (example: Case, verdict: Verdict) => string | undefined;

const listed = (values: Iterable<string>): string => `[${[...new Set(values)].sort().join(", ")}]`;

const exactly: Comparison = ({ expect, effective, warnings, sets_marks: marks }, verdict) => {
  const marked = listed(verdict.marks ?? []);
  if (marks && marked !== listed(marks)) return `expected it to set the marks ${listed(marks)}, got ${marked}`;
  const warned = listed(verdict.warnings?.map(({ code }) => code) ?? []);
  if (warnings && warned !== listed(warnings)) return `expected the warnings ${listed(warnings)}, got ${warned}`;
  const codes = listed(verdict.reasons.map(({ code }) => code));
  if (codes !== listed(expect))
    return `expected ${listed(expect)}, got ${codes}${verdict.reasons.map(({ message }) => `\n    ${message}`).join("")}`;
  const scopes = listed(verdict.effective?.scopes ?? []);
  return effective && scopes !== listed(effective)
    ? `expected the effective scopes ${listed(effective)}, got ${scopes}`
    : undefined;
};

/** An edit may deny more than the built-in policy, and never less. */
const atLeast: Comparison = ({ expect, effective }, verdict) => {
  const missing = expect.filter((code) => !verdict.reasons.some((reason) => reason.code === code));
  if (missing.length > 0)
    return `it must be denied with ${listed(missing)}, and ${verdict.allow ? "was allowed" : `got ${listed(verdict.reasons.map(({ code }) => code))}`}`;
  const extra = verdict.effective?.scopes.filter((scope) => effective && !effective.includes(scope)) ?? [];
  return extra.length > 0 ? `${listed(extra)} must not be effective` : undefined;
};

async function run(
  bundle: Bundle,
  files: Iterable<[string, CaseFile]>,
  config: Config,
  compare: Comparison,
  heading: string,
  print?: Printer,
): Promise<number> {
  const failures: string[] = [];
  let count = 0;
  for (const [path, file] of files) {
    const policy = new Policy(bundle, settingsForCases(file, config), { print });
    for (const example of file.cases) {
      const failure = await judgeCase(policy, example).then((verdict) => compare(example, verdict), messageOf);
      if (failure !== undefined) failures.push(`${path}: "${example.name}": ${failure}`);
      count++;
      // A server checks an edit between requests.
      await setImmediate();
    }
  }
  if (failures.length > 0) throw new InputError(`${heading}\n${listFaults(failures.slice(0, 20), failures.length)}`);
  return count;
}

/** Runs YAML cases on the compiled policy. Returns how many passed, or throws the failures. */
export function runCases(bundle: Bundle, files: Files, config: Config, print?: Printer): Promise<number> {
  return run(
    bundle,
    [...files].map(([path, text]) => [path, parseCases(path, text)]),
    config,
    exactly,
    "Cases fail:",
    print,
  );
}

let mustDeny: Promise<[string, CaseFile][]> | undefined;

async function loadMustDeny(): Promise<[string, CaseFile][]> {
  const files: [string, CaseFile][] = [];
  for (const [path, text] of select(await builtInFiles(), isCaseFile)) {
    const file = parseCases(path, text);
    files.push([path, { ...file, cases: file.cases.filter(({ expect }) => expect.length > 0) }]);
    await setImmediate();
  }
  return files;
}

/** Runs the shipped cases that expect a denial on edited gates alone, so that an edit that would have no effect is noticed. */
export async function runMustDeny(wasm: Bundle["wasm"]): Promise<number> {
  mustDeny ??= loadMustDeny();
  return run({ ...builtInBundle(), wasm }, await mustDeny, DEFAULT_CONFIG, atLeast, "The policy would weaken a gate:");
}
