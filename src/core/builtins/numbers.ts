import { quote } from "../base/errors.js";
import { exactValue, rounded, toRegoNumber, type Fraction } from "./big-float.js";
import { asInteger, asMembers, asNumber, BuiltinFailure, RegoNumber, wrongType, type Value } from "./values.js";

const operand = (value: Value): Fraction => rounded(exactValue(asNumber(value)));
const whole = (numerator: bigint): Fraction => ({ numerator, denominator: 1n });
const negated = ({ numerator, denominator }: Fraction): Fraction => ({ numerator: -numerator, denominator });
const truncated = ({ numerator, denominator }: Fraction): bigint => numerator / denominator;

const isWhole = ({ numerator, denominator }: Fraction): boolean => numerator % denominator === 0n;

const add = (a: Fraction, b: Fraction): Fraction => ({
  numerator: a.numerator * b.denominator + b.numerator * a.denominator,
  denominator: a.denominator * b.denominator,
});

const multiply = (a: Fraction, b: Fraction): Fraction => ({
  numerator: a.numerator * b.numerator,
  denominator: a.denominator * b.denominator,
});

export const plus = (a: Value, b: Value): RegoNumber => toRegoNumber(add(operand(a), operand(b)));
export const minus = (a: Value, b: Value): RegoNumber => toRegoNumber(add(operand(a), negated(operand(b))));
export const times = (a: Value, b: Value): RegoNumber => toRegoNumber(multiply(operand(a), operand(b)));

export function dividedBy(a: Value, b: Value): RegoNumber {
  const { numerator, denominator } = operand(b);
  if (numerator === 0n) throw new BuiltinFailure("it divides by zero");
  const sign = numerator < 0n ? -1n : 1n;
  return toRegoNumber(multiply(operand(a), { numerator: sign * denominator, denominator: sign * numerator }));
}

export function exactInteger(value: Value): bigint {
  const number = operand(value);
  if (!isWhole(number)) throw new BuiltinFailure("it needs a whole number");
  return truncated(number);
}

export function remainder(a: Value, b: Value): RegoNumber {
  const divisor = exactInteger(b);
  if (divisor === 0n) throw new BuiltinFailure("it divides by zero");
  return new RegoNumber(String(exactInteger(a) % divisor));
}

export function sum(numbers: Value): RegoNumber {
  return toRegoNumber(
    asMembers(numbers).reduce((total: Fraction, next) => rounded(add(total, operand(next))), whole(0n)),
  );
}

export function abs(value: Value): RegoNumber {
  const number = operand(value);
  return toRegoNumber(number.numerator < 0n ? negated(number) : number);
}

// OPA 1.17 looks at the sign after it truncates, so between -1 and 0 its floor is 0 and its ceiling 1.
export function floor(value: Value): RegoNumber {
  const number = operand(value);
  const towardsZero = truncated(number);
  return toRegoNumber(whole(isWhole(number) || towardsZero >= 0n ? towardsZero : towardsZero - 1n));
}

export function ceil(value: Value): RegoNumber {
  const number = operand(value);
  const towardsZero = truncated(number);
  return toRegoNumber(whole(isWhole(number) || towardsZero < 0n ? towardsZero : towardsZero + 1n));
}

export function round(value: Value): RegoNumber {
  const number = operand(value);
  const halfAwayFromZero = { numerator: number.numerator < 0n ? -1n : 1n, denominator: 2n };
  return toRegoNumber(whole(truncated(rounded(add(number, halfAwayFromZero)))));
}

export function formatInt(value: Value, base: Value): string {
  const radix = asInteger(base);
  if (![2, 8, 10, 16].includes(radix)) throw new BuiltinFailure("its base must be 2, 8, 10 or 16");
  return truncated(operand(value)).toString(radix);
}

export function toNumber(value: Value): RegoNumber {
  if (value instanceof RegoNumber) return value;
  if (value === null || typeof value === "boolean") return new RegoNumber(value ? "1" : "0");
  if (typeof value !== "string") throw wrongType(value, "a string, a number, a boolean or null");
  const parts = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(value);
  if (!parts || !Number.isFinite(Number(value))) throw new BuiltinFailure(`${quote(value)} is not a number`);
  const [, sign, digits = "", decimals, exponent = ""] = parts;
  const inJson = `${sign === "-" ? "-" : ""}${digits.replace(/^0+/, "") || "0"}${decimals ? `.${decimals}` : ""}${exponent}`;
  // Refuses a number that is too long to compute with.
  exactValue(new RegoNumber(inJson));
  return new RegoNumber(inJson);
}
