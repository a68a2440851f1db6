// The part of Go's fmt that messages use. OPA gives it a number as an int, a big.Int or a float64, and all else as text.
import Big from "big.js";
import { formatDecimal } from "./big-float.js";
import {
  asMembers,
  asString,
  BuiltinFailure,
  RegoNumber,
  RegoObject,
  RegoSet,
  sortedEntries,
  wrongType,
  type Value,
} from "./values.js";

const DIRECTIVE = /%(?<flags>[-0]*)(?<width>\d{0,3})(?:\.(?<precision>\d{1,2})(?=f))?(?<verb>.?)/gsu;
const VERBS = ["v", "s", "q", "d", "f", "%"];

interface Directive {
  flags: string;
  width: string;
  precision: string | undefined;
  verb: string;
}

type Argument =
  { type: "string"; value: string } | { type: "int" | "big.Int"; value: string } | { type: "float64"; value: number };

const ESCAPES = new Map(
  Object.entries({
    "\x07": "a",
    "\b": "b",
    "\f": "f",
    "\n": "n",
    "\r": "r",
    "\t": "t",
    "\v": "v",
    '"': '"',
    "\\": "\\",
  }),
);

function escapeOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const hex = (digits: number): string => code.toString(16).padStart(digits, "0");
  if (code < 0x80) return ESCAPES.get(character) ?? `x${hex(2)}`;
  return code > 0xffff ? `U${hex(8)}` : `u${hex(4)}`;
}

const quoted = (text: string): string =>
  `"${text.replace(/["\\]|[^ \p{L}\p{M}\p{N}\p{P}\p{S}]/gu, (character) => `\\${escapeOf(character)}`)}"`;

/** A value as it is written in Rego. */
function sourceOf(value: Value): string {
  if (typeof value === "string") return quoted(value);
  if (value === null || typeof value === "boolean") return String(value);
  if (value instanceof RegoNumber) return value.text;
  if (value instanceof RegoObject)
    return `{${sortedEntries(value)
      .map((entry) => entry.map(sourceOf).join(": "))
      .join(", ")}}`;
  const members = asMembers(value).map(sourceOf).join(", ");
  if (value instanceof RegoSet) return members === "" ? "set()" : `{${members}}`;
  return `[${members}]`;
}

function argumentOf(value: Value): Argument {
  if (!(value instanceof RegoNumber))
    return { type: "string", value: typeof value === "string" ? value : sourceOf(value) };
  if (/^-?\d+$/.test(value.text)) {
    const integer = BigInt(value.text);
    return { type: BigInt.asIntN(64, integer) === integer ? "int" : "big.Int", value: String(integer) };
  }
  const float = Number(value.text);
  return Number.isFinite(float) ? { type: "float64", value: float } : { type: "string", value: value.text };
}

function plainText({ value }: Argument): string {
  if (typeof value === "string") return value;
  const [mantissa = "", exponent] = Math.abs(value).toExponential().split("e");
  return (value < 0 ? "-" : "") + formatDecimal(mantissa.replace(".", ""), Number(exponent) + 1);
}

/** Go rounds the exact binary value, and a tie to even. */
function fixed(value: number, places: number): string {
  const exact = Math.abs(value) < 1e21 ? Math.abs(value).toFixed(100) : String(BigInt(Math.abs(value)));
  return (value < 0 ? "-" : "") + new Big(exact).toFixed(places, Big.roundHalfEven);
}

function padded(text: string, { flags, width }: Directive, isNumber: boolean): string {
  const missing = Math.max(Number(width) - Array.from(text).length, 0);
  if (flags.includes("-")) return text + " ".repeat(missing);
  if (!flags.includes("0")) return " ".repeat(missing) + text;
  const sign = isNumber && text.startsWith("-") ? "-" : "";
  return sign + "0".repeat(missing) + text.slice(sign.length);
}

const FITTING_VERBS = { string: "vsq", int: "vd", "big.Int": "vds", float64: "vf" };

function formatted(argument: Argument, directive: Directive): string {
  const { type, value } = argument;
  const { verb, precision } = directive;
  if (typeof value === "number" && verb === "f") return padded(fixed(value, Number(precision ?? 6)), directive, true);
  if (type === "string" && verb === "q") return padded(quoted(value), directive, false);
  const text = padded(plainText(argument), directive, type !== "string");
  if (FITTING_VERBS[type].includes(verb)) return text;
  if (type === "big.Int") return `%!${verb}(big.Int=${value})`;
  if (type === "int" && verb === "q") throw new BuiltinFailure("%q of a number is not supported");
  if (precision === undefined) return `%!${verb}(${type}=${text})`;
  // Go applies the precision to the value that it complains of.
  const sign = type === "int" && value.startsWith("-") ? "-" : "";
  const digits = value === "0" ? "" : String(value).slice(sign.length);
  const cut =
    type === "int"
      ? sign + digits.padStart(Number(precision), "0")
      : Array.from(String(value)).slice(0, Number(precision)).join("");
  return `%!f(${type}=${padded(cut, type === "int" ? { ...directive, flags: directive.flags.replaceAll("0", "") } : directive, false)})`;
}

export function requireKnownVerbs(format: Value): void {
  for (const { 0: text, groups } of asString(format).matchAll(DIRECTIVE))
    if (!VERBS.includes(groups?.verb ?? ""))
      throw new BuiltinFailure(
        `${text} is not supported; use %v, %s, %q, %d, %f or %.2f, with a width if you like, or %%`,
      );
}

export function sprintf(format: Value, values: Value): string {
  requireKnownVerbs(format);
  if (!Array.isArray(values)) throw wrongType(values, "an array");
  const unused = values.map(argumentOf);
  const text = asString(format).replace(DIRECTIVE, (...match: unknown[]) => {
    const directive = match.at(-1) as Directive;
    if (directive.verb === "%") return "%";
    const argument = unused.shift();
    return argument ? formatted(argument, directive) : `%!${directive.verb}(MISSING)`;
  });
  const extra = unused.map((argument) => `${argument.type.replace("big", "*big")}=${plainText(argument)}`);
  return extra.length === 0 ? text : `${text}%!(EXTRA ${extra.join(", ")})`;
}
