import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, jest, test } from "@jest/globals";
import opa from "@open-policy-agent/opa-wasm";
import { builtInBundle } from "../../../dist/core/policy/bundle.js";
import { Engine } from "../../../dist/core/policy/engine.js";
import { GateInputSchema, siteInputSchema } from "../../../dist/core/policy/input.js";
import { Policy } from "../../../dist/core/policy/policy.js";
import { DEFAULT_CONFIG, judgeCase, parseCases, settingsForCases } from "../../../dist/service/rules/cases.js";
import { buildWasm } from "../../../dist/service/rules/opa.js";
import { compileGates, listEndpointChecks } from "../../../scripts/compile-gates.mjs";
import { runCases } from "../../../dist/service/rules/run-cases.js";
import { builtInFiles, isCaseFile, isRegoTest, select } from "../../../dist/service/rules/source.js";
import { ROOT, run, scratch } from "../../kit/machine.js";

const files = await builtInFiles();
const module = new WebAssembly.Module(builtInBundle().wasm);

/** Every evaluation that the shipped cases make. */
const evaluations = [];
beforeAll(async () => {
  const spy = jest.spyOn(Engine.prototype, "evaluate");
  for (const [path, text] of select(files, isCaseFile)) {
    const file = parseCases(path, text);
    const settings = settingsForCases(file, DEFAULT_CONFIG);
    const policy = new Policy(builtInBundle(), settings);
    for (const example of file.cases) {
      spy.mockClear();
      await judgeCase(policy, example);
      for (const [index, [entry, given]] of spy.mock.calls.entries()) {
        const input = typeof given === "string" ? JSON.parse(given) : given;
        evaluations.push(
          JSON.parse(
            JSON.stringify({ name: example.name, entry, input, settings, result: spy.mock.results[index].value }),
          ),
        );
      }
    }
  }
  spy.mockRestore();
});

test("the committed WASM and schemas are current; if not, run npm run build:policy", async () => {
  expect(Buffer.compare(await compileGates(), builtInBundle().wasm)).toBe(0);
  const published = (name) => JSON.stringify(JSON.parse(readFileSync(join(ROOT, "policies/schemas", name), "utf8")));
  expect(published("gates.json")).toBe(JSON.stringify(GateInputSchema));
  expect(published("endpoint-checks.json")).toBe(JSON.stringify(listEndpointChecks()));
  expect(published("site.json")).toBe(JSON.stringify(siteInputSchema([])));
});

test.each([...select(files, isCaseFile)])("the cases of %s hold in the compiled policy", async (path, text) => {
  expect(await runCases(builtInBundle(), new Map([[path, text]]), DEFAULT_CONFIG)).toBeGreaterThan(0);
});

test("the Rego tests pass in WASM too", async () => {
  const tests = [...select(files, isRegoTest).values()].flatMap((text) => {
    const path = /^package (\S+)/m.exec(text)[1].replaceAll(".", "/");
    return [...text.matchAll(/^(test_\w+)/gm)].map(([, name]) => `${path}/${name}`);
  });
  const compiled = await opa.loadPolicy(
    await buildWasm(
      select(files, (path) => path.endsWith(".rego")),
      tests,
    ),
    { initial: 32 },
  );
  expect(tests.length).toBeGreaterThan(10);
  expect(tests.filter((name) => compiled.evaluate({}, name)[0]?.result !== true)).toEqual([]);
});

test("OPA's interpreter passes the Rego tests, agrees with WASM on every case, and covers the rules", async () => {
  // A set comes out of WASM as an array in no order, and so does a list that was built from an object.
  const agreement = `package agreement_test

_entry("hop") := data.hopgate.entry.hop
_entry("request") := data.hopgate.entry.request
_entry("charges") := data.hopgate.entry.charges

_leaves(value) := sort([[[step | some step in path; is_string(step)], leaf] |
	walk(json.unmarshal(json.marshal(value)), [path, leaf])
	not type_name(leaf) in {"array", "object"}
])

test_agrees[name] if {
	some index, case in data.evaluations
	name := sprintf("%d %s", [index, case.name])
	result := _entry(case.entry) with input as case.input with data.settings as case.settings
	_leaves(result) == _leaves(case.result)
}
`;
  const cwd = scratch({
    ...Object.fromEntries(select(files, (path) => path.endsWith(".rego"))),
    "agreement_test.rego": agreement,
    "data.json": { evaluations },
  });
  const tested = await run("opa", ["test", "--timeout", "50s", "."], { cwd });
  expect(tested.stdout).toMatch(/^PASS: (\d+)\/\1$/m);
  expect(Number(/^PASS: (\d+)/m.exec(tested.stdout)[1])).toBeGreaterThan(evaluations.length);
  const { coverage } = (await run("opa", ["test", "--timeout", "50s", "--coverage", "."], { cwd })).json;
  process.stderr.write(`Rego coverage: ${coverage.toFixed(1)}%\n`);
  expect(coverage).toBeGreaterThan(95);
}, 120_000);

function* pathsIn(value, path = []) {
  if (typeof value !== "object" || value === null) return;
  for (const [name, member] of Object.entries(value)) {
    if (!Array.isArray(value)) yield [...path, name];
    yield* pathsIn(member, [...path, name]);
  }
}

test("a fact that the schema requires cannot go missing and turn a refusal into a pass", () => {
  const passes = (result) =>
    Object.entries(result).every(
      ([gate, verdict]) =>
        ["authority", "as_signed", "narrowed"].includes(gate) || typeof verdict === "string" || verdict.waived,
    );
  const isRequired = (path) => {
    const owner = path
      .slice(0, -1)
      .reduce(
        (schema, step) => (schema?.anyOf?.[0] ?? schema)?.items ?? (schema?.anyOf?.[0] ?? schema)?.properties?.[step],
        GateInputSchema,
      );
    return (owner?.anyOf?.[0] ?? owner)?.required?.includes(path.at(-1));
  };
  const engines = new Map();
  const opened = [];
  let tried = 0;
  for (const { name, entry, input, settings, result } of evaluations) {
    if (entry === "charges" || passes(result)) continue;
    const key = JSON.stringify(settings);
    if (!engines.has(key)) engines.set(key, new Engine(module, settings));
    for (const path of [...pathsIn(input)].filter(isRequired)) {
      const damaged = structuredClone(input);
      delete path.slice(0, -1).reduce((value, step) => value[step], damaged)[path.at(-1)];
      tried++;
      try {
        if (passes(engines.get(key).evaluate(entry, damaged))) opened.push(`${name}: ${path.join(".")}`);
      } catch (error) {
        expect(error.name).toBe("EvaluationError");
      }
    }
  }
  expect(tried).toBeGreaterThan(2000);
  expect(opened).toEqual([]);
});
