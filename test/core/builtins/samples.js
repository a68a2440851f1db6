// For each available built-in, Rego expressions over a, b and c, and awkward values for those.
import fc from "fast-check";

const from = (...values) => fc.constantFrom(...values);
const textOf = (parts, maxLength = 6) => fc.array(from(...parts), { maxLength }).map((drawn) => drawn.join(""));

const text = textOf([..."aabB/. \n\t\0\"\\<&+%~'é😀ßΣİᾳǅ\u00a0\u2028\u0085\ufeff\uffff\x7f"]);
const shortText = textOf([..."ab/é😀\0"], 2);
const longerText = textOf([..."ab/é😀\0"], 7);
const integer = fc.oneof(fc.integer({ min: -3, max: 9 }), fc.integer(), fc.maxSafeInteger());
const index = fc.oneof({ weight: 9, arbitrary: fc.integer({ min: -2, max: 6 }) }, from(1.5));
const number = fc.oneof(
  integer,
  fc.integer({ min: -99_999, max: 99_999 }).map((cents) => cents / 100),
  fc.double({ min: -1e15, max: 1e15, noNaN: true }).filter((value) => Math.abs(value) > 1e-30),
  from(0.5, 2.5, -0.5, 1e21, 6e24, 1e-7, 1234567.5),
);
const longInteger = fc
  .tuple(from("", "-"), from(0, 1, 9, 10, 17, 18, 19, 20), from("1", "9"), from("0", "7", "9"))
  .map(([sign, length, first, rest]) => sign + (length === 0 ? "0" : first.padEnd(length, rest)));
const scalar = fc.oneof(text, shortText, number, index, from(null, true, false));
const key = from("a", "b", "é", "", "<", "😀", "\uffff");
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    scalar,
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(key, tie("value"), { maxKeys: 3 }),
  ),
}));
const small = from(1, 2, 2.5, "a", "é", "1", null, true, false, [1], { a: 1 });
const list = (item) => fc.array(item, { maxLength: 4 });
const object = fc.dictionary(key, fc.oneof(small, fc.dictionary(key, small, { maxKeys: 2 })), { maxKeys: 4 });

const regex = textOf(
  [
    "a",
    "b",
    "é",
    ".",
    "*",
    "+",
    "?",
    "|",
    "^",
    "$",
    "(a)",
    "(b*)",
    "(?<n>.)",
    "(?P<m>a|é)",
    "(?i)",
    "(?s)",
    "(?m)",
    "[[:punct:]]",
    "[^a]",
    "\\pL",
    "\\s",
    "\\b",
    "\\w",
    "{2}",
    "(",
    "(?=a)",
    "\\1",
    "\\z",
  ],
  3,
).filter((drawn) => !/<(\w)>.*<\1>/.test(drawn));
const subject = textOf([..."aabAé😀É \n/"]);
const template = textOf(["x", "$", "$$", "$0", "$1", "${1}", "$01", "$2", "$n", "${m}", "${", "$&", "é"], 3);

// OPA's library has faults of its own that docs/policy.md lists, and these avoid.
const glob = fc
  .tuple(
    from("", "*", "**", "*.", "**/", "?"),
    from("a", "é", "a/b", "\\*", "[a-c]", "[!a]x", "[ab]", "{a,b}", "{a,b/*}", "[a-", "[]"),
    from("", "*", "**", "/*", ".?"),
  )
  .map((parts) => parts.join(""));
const globbed = textOf([..."aab./x*\n"], 5).filter((drawn) => drawn !== "");

const address = from(
  "10.0.0.1",
  "10.128.0.0",
  "11.0.0.1",
  "0.0.0.0",
  "010.0.0.1",
  "10.1",
  "::",
  "::1",
  "::10.0.0.1",
  "::ffff:10.0.0.1",
  "::FFFF:a00:1",
  "fd00::1",
  "fe80::1%eth0",
  "[fd00::1]",
  "db.example",
);
const block = fc.tuple(address, from(0, 8, 9, "08", 32, 33, 80, 96, 104, 128, 129, "")).map((parts) => parts.join("/"));

const timestamp = fc
  .tuple(
    from("2027-06-30", "2028-02-29", "2027-02-29", "1969-12-31", "1677-09-21", "2262-04-12", "0000-01-01", "2027-6-30"),
    from("T", "T", "T", "t", " "),
    from("12:00:00", "23:59:59", "0:00:00", "24:00:00", "23:59:60"),
    from("", "", ".5", ",25", ".1234567891", "."),
    from("Z", "Z", "+05:30", "-08:00", "+24:00", "+25:00", "z", ""),
  )
  .map((parts) => parts.join(""));
const seconds = fc.oneof(fc.integer({ min: -1e8, max: 4e9 }), from(-0.5, 1e10, 1814400000));
const zone = from("", "UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata", "Nowhere/Land", "+02:00", "utc");

const format = textOf(
  ["x", "é", "%v", "%v", "%s", "%d", "%q", "%f", "%.2f", "%.0f", "%5s", "%-5v", "%05d", "%08.3f", "%%"],
  3,
);
const numeral = textOf([..."00159+-.e, _", "inf", "NaN"], 4);
const json = fc.oneof(
  value.map((drawn) => JSON.stringify(drawn, null, 1)),
  from(
    "9007199254740993",
    '"\\ud83d"',
    '"\\ud83d\\ude00\\/"',
    '{"a":1,"a":2}',
    "1 2",
    "",
    "01",
    "{a: 1}",
    "1.50",
    "-0",
  ),
);

const SET = (name) => `{x | some x in ${name}}`;
const each = (names, call, ...args) => names.split(" ").map((name) => [call.replaceAll("F", name), ...args]);

export const SAMPLES = [
  ...each("== != < <= > >=", "a F b", scalar, scalar),
  ...each("== <", "[a] F [b]", value, value),
  [
    "[a == json.unmarshal(b), a < json.unmarshal(b)]",
    from(1, 100, 2 ** 53 - 1),
    from("1.0", "1e2", "9007199254740993", "9007199254740991.5"),
  ],
  ["[x | x = a; x = b]", small, small],
  ["a in b", small, fc.oneof(list(small), object)],
  ["(a, b in c)", fc.oneof(key, index), small, fc.oneof(list(small), object)],
  ...each(
    "is_array is_boolean is_null is_number is_object is_set is_string type_name count json.marshal",
    "F(a)",
    value,
  ),
  ["{[path, x] | walk(a, [path, x])}", value],

  ...each("+ - * /", "(a F b) + 0", number, number),
  ["a % b", integer, integer],
  // Around the largest integers that are computed without the host.
  ...each("+ - *", "(to_number(a) F to_number(b)) + 0", longInteger, longInteger),
  ["((a / b) * c) + 0", number, number, number],
  ...each("abs ceil floor round", "F(a)", number),
  ["sum(a)", list(number)],
  ["sum(a)", list(small)],
  ["format_int(a, b)", number, from(2, 8, 10, 16, 3)],
  ["numbers.range(a, b)", index, index],
  ["to_number(a) + 0", fc.oneof(numeral, number, from(null, true, "1e400"))],

  ...each("& | -", `${SET("a")} F ${SET("b")}`, list(small), list(small)),
  ...each("& |", "a F b", list(small), list(small)),
  ...each("union intersection", `F({${SET("a")}, ${SET("b")}})`, list(small), list(small)),
  ...each("union intersection", `F(${SET("a")})`, list(small)),
  ...each("max min sort array.reverse", "F(a)", list(value)),
  ...each("max min sort count json.marshal", `F(${SET("a")})`, list(value)),
  ["array.concat(a, b)", list(small), list(small)],
  ["array.slice(a, b, c)", list(small), index, index],
  ["object.get(a, b, c)", object, fc.oneof(key, list(key)), small],
  ["object.get(a, b, c)", from({ a: [1, { b: 2 }] }, { a: "x" }), list(from("a", "b", 0, 1)), small],
  ["object.keys(a)", object],
  ...each("object.filter object.remove", "F(a, b)", object, fc.oneof(list(key), object)),
  ["object.union(a, b)", object, object],

  ...each(
    "contains startswith endswith indexof split strings.count trim trim_left trim_right trim_prefix trim_suffix",
    "F(a, b)",
    longerText,
    shortText,
  ),
  ...each(
    "lower upper trim_space strings.reverse glob.quote_meta crypto.md5 crypto.sha1 crypto.sha256 hex.encode base64.encode urlquery.encode",
    "F(a)",
    text,
  ),
  ["glob.quote_meta(a)", textOf([..."a*?[]{},!\\-"])],
  ...each(
    "strings.any_prefix_match strings.any_suffix_match",
    "F(a, b)",
    fc.oneof(longerText, list(longerText)),
    fc.oneof(shortText, list(shortText)),
  ),
  ["concat(a, b)", shortText, list(text)],
  [`concat(a, ${SET("b")})`, shortText, list(text)],
  ["replace(a, b, c)", longerText, shortText, from("")],
  ["replace(a, b, c)", textOf([..."ab/"]), shortText, from("x", "$&")],
  ["replace(a, b, c)", longerText, from("é", "😀", "ab"), text],
  ["substring(a, b, c)", longerText, index, index],
  ["sprintf(a, b)", format.filter((drawn) => !drawn.includes("%q")), list(value)],
  ["sprintf(`%q`, [[a]])", value],
  ["sprintf(`%q`, [lower(a)])", text],
  [`sprintf("%v", [{"s": ${SET("a")}, 1: 2}])`, list(value)],

  ["regex.is_valid(a)", regex],
  ...each("regex.match regex.split", "F(a, b)", regex, subject),
  ...each("regex.find_n regex.find_all_string_submatch_n", "F(a, b, c)", regex, subject, index),
  ["regex.replace(a, b, c)", subject, regex, template],
  ["glob.match(a, b, c)", glob, from(null, [], ["/"], ["/", "."], ["ab"]), globbed],

  ["net.cidr_is_valid(a)", block],
  ["net.cidr_contains(a, b)", block, fc.oneof(address, block)],
  ["net.cidr_intersects(a, b)", block, block],

  ["time.parse_rfc3339_ns(a)", timestamp],
  ...each("time.date time.clock time.weekday", "F([a * 1000000000, b])", seconds, zone),
  ["time.weekday(a)", integer],

  ...each("json.unmarshal json.is_valid", "F(a)", json),
  ...each(
    "base64.decode base64.is_valid",
    "F(a)",
    textOf(["aGk=", "aGVp", "w6kh", "YQ==", "YQ", "\n", "=", "-_--", " "], 3),
  ),
  ["urlquery.decode(a)", textOf(["a", "+", "%2F", "%2b", "%C3%A9", "%z", "%", "é"], 3)],
];

/** Now and then an argument is of any type at all. */
export const orAnything = (arbitrary) =>
  fc.oneof({ weight: 12, arbitrary }, from(null, true, 7, 2.5, "a", [], ["a"], [1], {}, { a: 1 }));
