// Every built-in that a team's rules may call. Any other is refused when the policy loads.
import * as encodings from "./encodings.js";
import { globMatches, globToRegex, quoteGlob } from "./glob.js";
import * as network from "./network.js";
import * as numbers from "./numbers.js";
import * as regex from "./regex.js";
import { requireKnownVerbs, sprintf } from "./sprintf.js";
import * as text from "./text.js";
import * as time from "./time.js";
import type { Value } from "./values.js";

/** WASM's own gives OPA's answer, and cannot fail. */
export const INFALLIBLE = new Set([
  ...["assign", "eq", "equal", "neq", "lt", "lte", "gt", "gte", "internal.member_2", "internal.member_3"],
  ...["is_array", "is_boolean", "is_null", "is_number", "is_object", "is_set", "is_string", "type_name", "walk"],
]);

/** WASM's own gives OPA's answer, but where it fails it is merely undefined. By name, the number of its arguments. */
export const GUARDED: ReadonlyMap<string, number> = new Map(
  Object.entries({
    and: 2,
    "array.concat": 2,
    "array.reverse": 1,
    "array.slice": 3,
    contains: 2,
    count: 1,
    endswith: 2,
    intersection: 1,
    max: 1,
    min: 1,
    "numbers.range": 2,
    "object.filter": 2,
    "object.get": 3,
    "object.keys": 1,
    "object.remove": 2,
    "object.union": 2,
    or: 2,
    sort: 1,
    startswith: 2,
    "strings.reverse": 1,
    trim_prefix: 2,
    trim_suffix: 2,
    union: 1,
  }),
);

/** WASM lacks it, or its own differs from OPA's. */
export const HOSTED: ReadonlyMap<string, (...args: Value[]) => unknown> = new Map(
  Object.entries({
    abs: numbers.abs,
    "base64.decode": encodings.decodeBase64,
    "base64.encode": encodings.encodeBase64,
    "base64.is_valid": encodings.isBase64,
    ceil: numbers.ceil,
    concat: text.concat,
    "crypto.md5": encodings.digestWith("md5"),
    "crypto.sha1": encodings.digestWith("sha1"),
    "crypto.sha256": encodings.digestWith("sha256"),
    div: numbers.dividedBy,
    floor: numbers.floor,
    format_int: numbers.formatInt,
    "glob.match": globMatches,
    "glob.quote_meta": quoteGlob,
    "hex.encode": encodings.encodeHex,
    indexof: text.indexOf,
    "json.is_valid": encodings.isJson,
    "json.marshal": encodings.toJson,
    "json.unmarshal": encodings.fromJson,
    lower: text.lower,
    minus: numbers.minus,
    mul: numbers.times,
    "net.cidr_contains": network.cidrContains,
    "net.cidr_intersects": network.cidrIntersects,
    "net.cidr_is_valid": network.cidrIsValid,
    plus: numbers.plus,
    "regex.find_all_string_submatch_n": regex.findAllGroups,
    "regex.find_n": regex.findAll,
    "regex.is_valid": regex.isValid,
    "regex.match": regex.matches,
    "regex.replace": regex.replace,
    "regex.split": regex.split,
    rem: numbers.remainder,
    replace: text.replace,
    round: numbers.round,
    split: text.split,
    sprintf,
    "strings.any_prefix_match": text.anyMatchAt("start"),
    "strings.any_suffix_match": text.anyMatchAt("end"),
    "strings.count": text.countOf,
    substring: text.substring,
    sum: numbers.sum,
    "time.clock": time.clockOf,
    "time.date": time.dateOf,
    "time.parse_rfc3339_ns": time.parseRfc3339,
    "time.weekday": time.weekdayOf,
    to_number: numbers.toNumber,
    trim: text.trimAt("both"),
    trim_left: text.trimAt("left"),
    trim_right: text.trimAt("right"),
    trim_space: text.trimSpace,
    upper: text.upper,
    "urlquery.decode": encodings.decodeQuery,
    "urlquery.encode": encodings.encodeQuery,
  }),
);

export const AVAILABLE: ReadonlySet<string> = new Set([...INFALLIBLE, ...GUARDED.keys(), ...HOSTED.keys(), "print"]);

/** The arguments that are checked at load if they are literals. Each check throws the cause. */
export const LITERAL_CHECKS: readonly [builtin: string, position: number, check: (literal: string) => unknown][] = [
  ["glob.match", 0, (glob) => regex.compileRegex(globToRegex(glob, ""))],
  ["net.cidr_contains", 0, network.requireBlock],
  ["net.cidr_contains", 1, (inner) => network.cidrContains("::/0", inner)],
  ["net.cidr_intersects", 0, network.requireBlock],
  ["net.cidr_intersects", 1, network.requireBlock],
  ["regex.find_all_string_submatch_n", 0, regex.compileRegex],
  ["regex.find_n", 0, regex.compileRegex],
  ["regex.match", 0, regex.compileRegex],
  ["regex.replace", 1, regex.compileRegex],
  ["regex.split", 0, regex.compileRegex],
  ["sprintf", 0, requireKnownVerbs],
  ["time.parse_rfc3339_ns", 0, time.parseRfc3339],
];

const ADVICE: [names: RegExp, advice: string][] = [
  [/^time\.now_ns$/, "a replay must give the same answer, so use input.now or input.local_time"],
  [/^(http\.send|net\.lookup_ip_addr|opa\.runtime|providers\.)/, "a rule does no I/O, so use a data.json"],
  [/^(rand\.|uuid\.rfc4122)/, "a replay must give the same answer, so use crypto.sha256 of the input"],
  [/^time\./, "use input.local_time, or arithmetic on time.parse_rfc3339_ns, time.date and time.clock"],
  [/^io\.jwt\./, "the chain is verified already, so use input.chain and input.principal_claims"],
  [/^yaml\./, "use json.unmarshal, or a data.yaml"],
  [/^(regex\.|re_match)/, "use regex.match or regex.find_n"],
  [/^net\.cidr/, "use net.cidr_contains in a comprehension"],
  [/^uri\./, "use input.resources for a host and its port"],
  [/^(internal\.template_string|strings\.render_template)$/, "use sprintf"],
  [/^strings\.replace_n$/, "use replace"],
  [/^trace$/, "use print"],
];

export function adviceFor(builtin: string): string {
  return ADVICE.find(([names]) => names.test(builtin))?.[1] ?? "use one that docs/policy.md lists, or a comprehension";
}
