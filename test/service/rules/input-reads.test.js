// A rule is given only the parts of its input that it reads, and must not be able to tell.
import { expect, test } from "@jest/globals";
import { Policy } from "../../../dist/core/policy/policy.js";
import { DEFAULT_CONFIG, judgeCase, settingsForCases } from "../../../dist/service/rules/cases.js";
import { compilePolicy } from "../../../dist/service/rules/compile.js";

const args = JSON.parse(
  '{"to": ["ada", {"cc": "bob"}], "*": 1, "__proto__": {"a": 1}, "flag": false, "n": {"a": 1, "b": [2]}}',
);
const example = {
  ...{ phase: "act", at: "1800000000", client: "c", issuer: "i", principal: "p" },
  grants: [{ scopes: ["a.*", "task:delegate"], ctx: { t: "x" } }, { scopes: ["a.b"] }],
  task: { context: { t: "x", u: "y" }, actions: [{ scope: "a.b", args }, { scope: "a.b" }] },
};
const settings = settingsForCases({ config: {}, cases: [example] }, DEFAULT_CONFIG);

test.concurrent.each([
  "x := count(input.chain)",
  "x := count(input.task.context)",
  "x := count(input.task.actions[0].args.n)",
  "x := count(input.principal)",
  "x := input.chain[_].proven",
  "x := input.chain[1]",
  "some x in input.chain",
  "some x, _ in input.task.context",
  "some hop in input.chain; x := hop.proven",
  "some hop in input.chain; x := object.keys(hop)",
  "some hop in input.chain; x := whole(hop)",
  "some hop in input.chain; some name in {`proven`, `iss`}; x := hop[name]",
  "some a in input.task.actions; some to in a.args.to; x := to.cc",
  "some a in input.task.actions; some x in a.args.to",
  "some a in input.task.actions; a.args; x := a.scope",
  "some i, a in input.task.actions; not a.args.flag; x := i",
  "some a in input.task.actions; x := [a.args[`*`], a.args.__proto__]",
  "some a in input.task.actions; x := [a.args[_].b, a.args.n.a]",
  "x := [[a.scope | some a in input.task.actions], [a.iss | some a in input.chain]]",
  "some a in input.task.actions; some {`cc`: x} in a.args.to",
  "some k; input.task.context[k]; x := [k, input.pinned[k]]",
  "every hop in input.chain { hop.proven }; x := 1",
  "x := task.context",
  "x := input[`principal`]",
  "some name in {`issuer`, `chain`}; x := input[name]",
  "some x, _ in input",
  "x := object.get(input, [`task`, `context`], 0)",
  "x := named with input.client as input.chain[0].key",
])("%s", async (body) => {
  const source = `package hopgate.site\nimport input.task\nwhole(a) := a\nnamed := input.client\ndeny contains json.marshal(x) if { ${body} }`;
  const { bundle } = await compilePolicy(new Map([["site/a.rego", source]]), DEFAULT_CONFIG);
  const reasonsWith = async (inputs) => (await judgeCase(new Policy({ ...bundle, inputs }, settings), example)).reasons;
  const expected = await reasonsWith(true);
  expect(expected.map(({ code }) => code)).toContain("denied");
  expect(await reasonsWith(bundle.inputs)).toEqual(expected);
});
