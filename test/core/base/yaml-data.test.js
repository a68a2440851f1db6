import { execFileSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { InputError } from "../../../dist/core/base/errors.js";
import { parseYamlData } from "../../../dist/core/base/yaml-data.js";

const ANCHORS = "a: &a {x: 1}\nb: &b {x: 2, z: 3}\nc: &c {<<: *a}\n";

test.each([
  ["country: no", "d.yaml:1: versions of YAML read no differently"],
  ["mode: 010", "d.yaml:1: versions of YAML read 010 differently"],
  ["mask: 0XFF", "d.yaml:1: versions of YAML read 0XFF differently"],
  ["cap: 1_000", "d.yaml:1: versions of YAML read 1_000 differently"],
  ['open: !!bool "yes"', "d.yaml:1: readers of YAML differ on tagged values"],
  ["banned:\n  1.10: true", 'd.yaml:2: the key 1.10 would be read as "1.1"; quote it'],
  ["banned:\n  12e3: true", 'd.yaml:2: the key 12e3 would be read as "12000"; quote it'],
  [`${ANCHORS}d:\n  x: 5\n  <<: *a`, 'd.yaml:6: << brings "x" again'],
  [`${ANCHORS}d:\n  <<: *a\n  <<: *b`, 'd.yaml:6: << brings "x" again'],
  [`${ANCHORS}d: {x: 5, <<: [{w: 1}, *c]}`, 'd.yaml:4: << brings "x" again'],
  [`${ANCHORS}e: &a {w: 1}\nd: {x: 5, <<: *c}`, 'd.yaml:5: << brings "x" again'],
])("%j is refused with its line", (text, message) => {
  expect(() => parseYamlData("d.yaml", text)).toThrow(message);
});

test("what has one meaning is read", () => {
  const text = `${ANCHORS}d: {w: 4, <<: [*a, *b], z: 5}\ne: {"1.10": !!str 010, 443: 1.10, 1.5: _1, true: 1.2.3}`;
  expect(parseYamlData("d.yaml", text)).toMatchObject({
    d: { w: 4, x: 1, z: 5 },
    e: { "1.10": "010", 443: 1.1, 1.5: "_1", true: "1.2.3" },
  });
});

const sequences = (parts, longest) =>
  longest === 0 ? [[]] : [[], ...parts.flatMap((part) => sequences(parts, longest - 1).map((rest) => [part, ...rest]))];

function readOrRefuse(text) {
  try {
    return [{ text, value: parseYamlData("d.yaml", text) }];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

test("each short spelling of a number, and each order of merges, is refused or read as OPA reads it", () => {
  const scalars = sequences([..."01-._eXxb"], 4).map((characters) => characters.join(""));
  const maps = sequences(["x: 5", "z: 6", "<<: *a", "<<: *b", "<<: [*c, *b]"], 3);
  const read = [
    ...scalars.filter(Boolean).map((scalar) => `- {${scalar}: 1}\n- [${scalar} ]`),
    ...maps.map((pairs) => `${ANCHORS}d: {${pairs.join(", ")}}`),
  ].flatMap(readOrRefuse);
  const query = "[yaml.unmarshal(text) | some text in input]";
  const byOpa = JSON.parse(
    execFileSync("opa", ["eval", "--stdin-input", "--strict-builtin-errors", "--format", "raw", query], {
      input: JSON.stringify(read.map(({ text }) => text)),
    }),
  );
  expect(read.length).toBeGreaterThan(5000);
  expect(read.map(({ text }, index) => ({ text, value: byOpa[index] }))).toEqual(read);
});
