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
  ["%NONSENSE\n]", "a.yaml:2: "],
])("file %# is refused with its cause", (text, message) => {
  expect(() => readYaml("a.yaml", text)).toThrow(message);
});
