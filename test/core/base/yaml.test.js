import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parse } from "yaml";
import { parseYaml } from "../../../dist/core/base/yaml-file.js";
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

/** A list in which each item holds the one before it. */
const chainOf = (length, holding) =>
  ["- &a0 {}", ...Array.from({ length }, (_, n) => `- &a${n + 1} ${holding(`*a${n}`)}`)].join("\n");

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
  ["a: *b\nb: &b 1", "a.yaml:1: *b has no anchor before it"],
  [chainOf(30, (alias) => `[${alias}, ${alias}]`), "a.yaml:19: its aliases repeat more than 1000000 keys and values"],
  [chainOf(3000, (alias) => `{<<: ${alias}}`), "a.yaml:65: it is nested more than 64 levels deep"],
  ["%NONSENSE\n]", "a.yaml:2: "],
])("file %# is refused with its cause", (text, message) => {
  expect(() => readYaml("a.yaml", text)).toThrow(message);
});

test("any number of aliases is read, each as the latest anchor of its name, and as a copy", () => {
  const pairs = Array.from({ length: 12_000 }, (_, n) => `- &a [${n}]\n- &b [*a]`).join("\n");
  expect(readYaml("a.yaml", pairs).value.slice(-2)).toEqual([[11_999], [[11_999]]]);
  const { value } = readYaml("a.yaml", "[&outer [&x 1], &x 2, *outer, *x]");
  expect(value).toEqual([[1], 2, [1], 2]);
  expect(value[2]).not.toBe(value[0]);
});

test("a document with aliases has the value that the library gives it", () => {
  const name = fc.constantFrom("a", "b", "c");
  const { node } = fc.letrec((tie) => ({
    plain: fc.oneof(
      { maxDepth: 3 },
      fc.nat(9).map(String),
      fc.array(tie("node"), { maxLength: 3 }).map((items) => `[${items.join(", ")}]`),
      fc.tuple(name, tie("node"), tie("node")).map(([key, first, second]) => `{${key}: ${first}, z: ${second}}`),
      fc.tuple(name, name, tie("node")).map(([merged, key, value]) => `{<<: *${merged} , ${key}: ${value}}`),
    ),
    node: fc.oneof(
      tie("plain"),
      fc.tuple(name, tie("plain")).map(([anchor, value]) => `&${anchor} ${value}`),
      name.map((anchor) => `*${anchor} `),
    ),
  }));
  const orRefused = (read) => {
    try {
      return JSON.stringify(read());
    } catch {
      return "refused";
    }
  };
  const texts = fc
    .sample(fc.array(node, { maxLength: 5 }), { seed: 1, numRuns: 300 })
    .map((items) => `[&a {a: 1}, &b {b: 2}, &c {c: 3}, ${items.join(", ")}]`);
  const read = texts.map((text) => orRefused(() => readYaml("a.yaml", text).value));
  expect(read.filter((value) => value !== "refused").length).toBeGreaterThan(150);
  expect(read).toEqual(texts.map((text) => orRefused(() => parse(text, { merge: true, maxAliasCount: -1 }))));
});

test("of many faults, a hundred are listed and the rest counted", () => {
  const hundredAndTheRest = /^(a\.yaml:\d+: .*\n){100}and 150 more$/;
  const members = (indent) => Array.from({ length: 250 }, (_, n) => `${indent}k${n}: 1`).join("\n");
  expect(() => readYaml("a.yaml", `a:\n${members("\t")}`)).toThrow(hundredAndTheRest);
  const file = parseYaml("a.yaml", members(""), { additionalProperties: { type: "string" } });
  expect(() => file.refuse(file.problems)).toThrow(hundredAndTheRest);
});

test("aliases, merges and the tags of JSON's own types are read", () => {
  const text = "a: &a {x: !!str 1}\nb: &b !!map {y: !!seq [*a]}\nc: {<<: [*a, *b], z: ! 2}";
  expect(readYaml("a.yaml", text).value.c).toEqual({ x: "1", y: [{ x: "1" }], z: "2" });
});
