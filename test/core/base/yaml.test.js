import { expect, test } from "@jest/globals";
import { readYaml } from "../../../dist/core/base/yaml.js";

const NESTINGS = {
  "flow lists": (depth) => `${"[".repeat(depth)}1${"]".repeat(depth)}`,
  "flow maps": (depth) => `${"{a: ".repeat(depth)}1${"}".repeat(depth)}`,
  "block lists": (depth) => `${"- ".repeat(depth)}1`,
  "block maps": (depth) => `${Array.from({ length: depth }, (_, level) => `${" ".repeat(level)}a:`).join("\n")} 1`,
};

test.each(Object.entries(NESTINGS))("%s are read 64 deep, and refused by name beyond that", (_, nested) => {
  expect(JSON.stringify(readYaml("a.yaml", nested(64)).value).match(/[[{]/g)).toHaveLength(64);
  for (const depth of [65, 3000])
    expect(() => readYaml("a.yaml", nested(depth))).toThrow(/^a\.yaml.* is nested more than 64 levels deep$/);
});

test.each([
  ["[".repeat(100_000), "a.yaml:1: it is nested more than 64 levels deep"],
  ["b: 1\nc: &c {<<: *c}", "a.yaml:2: *c is inside its own anchor"],
  ["b: 1\n---\nb: 2", "a.yaml:2: a second document starts here"],
  ["# Nothing yet", "a.yaml is empty"],
  ["&k mode: strict\n*k : lax", "a.yaml:2: a key cannot be an alias"],
  ["a: {!!str <<: {x: 1}}", "a.yaml:1: a << cannot have a tag"],
  ["a: {! <<: {x: 1}}", "a.yaml:1: a << cannot have a tag"],
  ["a: {'<<': 1, '<<': 2}", "a.yaml:1: Map keys must be unique"],
  ["~: 1\n'': 2", "a.yaml:2: Map keys must be unique"],
  ["blocked: !!set {ann: null, bob: null}", "a.yaml:1: the tag !!set has no meaning in JSON"],
  ["blocked: !!omap [ann: 1]", "a.yaml:1: the tag !!omap has no meaning in JSON"],
  ["a: 1\nblocked: !include names.yaml", "a.yaml:2: the tag !include has no meaning in JSON"],
  ["a: !!binary aGk=", "a.yaml:1: the tag !!binary has no meaning in JSON"],
  ["%YAML 1.1\n---\nfreeze: 2027-01-01", "a.yaml:3: 2027-01-01 would be read as a date"],
  [`a: &a 1\nb: &b [${"*a, ".repeat(501)}]`, "a.yaml:2: more than 500 aliases are inside anchors"],
  ["%NONSENSE\n]", "a.yaml:2: "],
])("file %# is refused with its cause", (text, message) => {
  expect(() => readYaml("a.yaml", text)).toThrow(message);
});

test("10,000 aliases are read, and one more alias or anchor is refused before the rest is parsed", () => {
  const aliases = (count) => `- &a 1\n${"- *a\n".repeat(count)}`;
  expect(readYaml("a.yaml", aliases(10_000)).value).toHaveLength(10_001);
  expect(() => readYaml("a.yaml", `${aliases(10_001)}]`)).toThrow("a.yaml:10002: it has more than 10000 aliases");
  expect(() => readYaml("a.yaml", "- &a 1\n".repeat(10_001))).toThrow("a.yaml:10001: it has more than 10000");
});

test("a * or & in text is no alias or anchor", () => {
  expect(readYaml("a.yaml", "- '*a'\n- |\n  &a\n- a *b # *c\n".repeat(10_001)).value).toHaveLength(30_003);
});

test("aliases, merges and the tags of JSON's own types are read", () => {
  const text = "a: &a {x: !!str 1}\nb: &b !!map {y: !!seq [*a]}\nc: {<<: [*a, *b], z: ! 2}";
  expect(readYaml("a.yaml", text).value.c).toEqual({ x: "1", y: [{ x: "1" }], z: "2" });
});
