// Each built-in that a site rule may call gives the answer of `opa eval`, and fails where that does.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import fc from "fast-check";
import { AVAILABLE } from "../../../dist/core/builtins/catalog.js";
import { Host } from "../../../dist/core/builtins/host.js";
import { Engine } from "../../../dist/core/policy/engine.js";
import { NO_SETTINGS } from "../../../dist/core/policy/settings.js";
import { DEFAULT_CONFIG } from "../../../dist/service/rules/cases.js";
import { compilePolicy } from "../../../dist/service/rules/compile.js";
import { parseModules } from "../../../dist/service/rules/syntax.js";
import { listBuiltins } from "../../../scripts/list-builtins.mjs";
import { ROOT, run, scratch } from "../../kit/machine.js";
import { orAnything, SAMPLES } from "./samples.js";

const SEED = Number(process.env.HOPGATE_TEST_SEED ?? 117);
const ROWS = 300;
const HAS_INVALID_UTF8 = /\\x[89a-f]/;

// Rego's own notation shows sets, and every digit of a number.
const rules = SAMPLES.map(([call, ...args], id) => {
  const names = ["a", "b", "c"].slice(0, args.length);
  return `deny contains sprintf("%v", [[answer]]) if {
    input.task.id == "${id}"
    [${names}] := input.task.actions[0].args.values
    answer := ${call}
  }`;
});
const files = { "site/calls.rego": ["package hopgate.site", ...rules].join("\n\n") };
const samples = SAMPLES.map(([call, ...args], id) => ({
  call,
  inputs: fc
    .sample(fc.tuple(...args.map(orAnything)), { seed: SEED + id, numRuns: ROWS })
    .map((values) => ({ task: { id: String(id), actions: [{ args: { values } }] } })),
}));

let engine;
let answers;
beforeAll(async () => {
  const cwd = scratch({ ...files, "input.json": samples.map(({ inputs }) => inputs) });
  const query =
    "[[found | some one in inputs; found := data.hopgate.site.deny with input as one] | some inputs in input]";
  const [said, { bundle }] = await Promise.all([
    run("opa", ["eval", "--format", "raw", "--data", "site", "--input", "input.json", query], { cwd }),
    compilePolicy(new Map(Object.entries(files)), DEFAULT_CONFIG),
  ]);
  answers = said.json;
  engine = new Engine(new WebAssembly.Module(bundle.site), NO_SETTINGS, { host: new Host() });
});

function ask(input) {
  try {
    return engine.evaluate("denials", input)[0] ?? "undefined";
  } catch (error) {
    return / failed: /.test(error.message) ? "failure" : error.message;
  }
}

/** OPA shows a failure only as no answer, and these alone have none without failing. */
const isUndefined = (call, [collection]) =>
  /^(max|min)\(a/.test(call) ? Array.isArray(collection) && collection.length === 0 : /^(max|min)\(\{/.test(call);

test.each(samples.map((sample, id) => [sample.call, sample, id]))("%s", (call, { inputs }, id) => {
  const differences = inputs.flatMap((input, row) => {
    const { values } = input.task.actions[0].args;
    const [answer = isUndefined(call, values) ? "undefined" : "failure"] = answers[id][row];
    const expected = HAS_INVALID_UTF8.test(answer) ? "failure" : answer;
    const actual = ask(input);
    return actual === expected ? [] : [`${JSON.stringify(values)}: OPA ${expected}, WASM ${actual}`];
  });
  expect(differences.slice(0, 4)).toEqual([]);
});

test("every built-in of this OPA is compared above, or is refused by name", async () => {
  const [{ rules: parsed }] = await parseModules(new Map(Object.entries(files)));
  const compared = new Set(parsed.flatMap(({ calls }) => calls.map(({ builtin }) => builtin)));
  expect([...AVAILABLE].filter((name) => !compared.has(name))).toEqual(["print"]);

  const { builtins } = (await run("opa", ["capabilities", "--current"])).json;
  const others = builtins.filter(
    ({ name, deprecated }) => !AVAILABLE.has(name) && !deprecated && !name.startsWith("internal."),
  );
  const calls = others.map(
    ({ name, decl }) => `deny contains 1 if ${name}(${(decl.args ?? []).map(() => "input.task.actions[0].args.a")})`,
  );
  const source = ["package hopgate.site", ...calls].join("\n");
  const { message } = await compilePolicy(new Map([["site/all.rego", source]]), DEFAULT_CONFIG).catch((error) => error);
  expect(
    others.filter(({ name }) => !message.includes(`the built-in ${name} is not available; `)).map(({ name }) => name),
  ).toEqual([]);
});

test("after thousands of failures, the evaluator still answers", () => {
  const id = String(SAMPLES.findIndex(([call]) => call === "lower(a)"));
  const lower = (value) => ask({ task: { id, actions: [{ args: { values: [value] } }] } });
  expect(new Set(Array.from({ length: 20_000 }, (_, n) => lower(n % 2 ? n : "A")))).toEqual(
    new Set(["failure", '["a"]']),
  );
});

test("the manual lists what is available", () => {
  expect(readFileSync(join(ROOT, "docs/policy.md"), "utf8")).toContain(listBuiltins());
});
