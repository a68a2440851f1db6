import { isMap, isScalar, isSeq, visit, type Pair, type Scalar } from "yaml";
import { InputError, quote } from "./errors.js";
import { isMergeKey, nameOfKey, readYaml, type ParsedYaml } from "./yaml.js";

// OPA reads YAML 1.1, which takes these for booleans and octal numbers.
const OLD_BOOLEAN = /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/;
const LEADING_ZERO = /^[-+]?0\d+$/;
/** What OPA takes for a number, once it has dropped any underscores. */
const OPA_NUMBER = /^[-+]?(?:0x[\da-f]+|0o[0-7]+|0b[-+]?[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;
const TEXT_TAGS = ["!", "tag:yaml.org,2002:str"];

/** Reads YAML of any shape, which must mean the same to OPA. */
export function parseYamlData(name: string, text: string): unknown {
  const parsed = readYaml(name, text);
  refuseDisputedScalars(parsed);
  refuseDisputedMerges(parsed);
  return parsed.value;
}

function refuseDisputedScalars({ document, at }: ParsedYaml): void {
  visit(document, {
    Scalar(place, scalar) {
      const problem = disputeOver(scalar, place === "key");
      if (problem) throw new InputError(`${at(scalar.range?.[0] ?? 0)}: ${problem}`);
    },
  });
}

function disputeOver(scalar: Scalar, isKey: boolean): string | undefined {
  const { type, tag, value, source = "" } = scalar;
  if (tag !== undefined)
    return TEXT_TAGS.includes(tag) ? undefined : "readers of YAML differ on tagged values; leave the tag out";
  if (type !== "PLAIN" || isMergeKey(scalar)) return undefined;
  const isNumberToOpaAlone =
    typeof value === "string" && !source.startsWith("_") && OPA_NUMBER.test(source.replaceAll("_", ""));
  if (OLD_BOOLEAN.test(source) || LEADING_ZERO.test(source) || isNumberToOpaAlone)
    return `versions of YAML read ${source} differently; quote it, or write true, false or a plain number`;
  // A rule that looks up the name as it is written would not find it.
  if (isKey && nameOfKey(scalar) !== source)
    return `the key ${source} would be read as ${quote(nameOfKey(scalar))}; quote it`;
  return undefined;
}

function namesMergedFrom(source: unknown): string[] {
  if (isSeq(source)) return source.items.flatMap(namesMergedFrom);
  return isMap(source) ? source.items.flatMap(namesSetBy) : [];
}

function namesSetBy({ key, value }: Pair): string[] {
  if (isMergeKey(key)) return namesMergedFrom(value);
  return isScalar(key) ? [nameOfKey(key)] : [];
}

/** Where a merge brings a key that its map has by then, OPA takes the merged value and the library keeps the earlier one. */
function refuseDisputedMerges({ document, at }: ParsedYaml): void {
  visit(document, {
    Map(_, { items }) {
      if (!items.some(({ key }) => isMergeKey(key))) return;
      const earlier = new Set<string>();
      for (const pair of items) {
        const names = namesSetBy(pair);
        const repeated = names.find((name) => earlier.has(name));
        if (isMergeKey(pair.key) && repeated !== undefined)
          throw new InputError(
            `${at(pair.key.range?.[0] ?? 0)}: << brings ${quote(repeated)} again, and readers of YAML differ on which value counts; write << once, first in its map`,
          );
        for (const name of names) earlier.add(name);
      }
    },
  });
}
