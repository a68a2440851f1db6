// OPA computes in binary floating point with a mantissa of 64 bits, and writes the shortest decimal that reads back the
// same. Its WASM computes in decimal, so the two differ in 1 / 3 and can differ in a comparison.
import { BuiltinFailure, RegoNumber } from "./values.js";

const PRECISION = 64;
/** Of a number's digits, and of its exponent. Beyond it the exact arithmetic here would be slow. */
const MAX_DIGITS = 1000;

/** An exact fraction. The denominator is positive. */
export interface Fraction {
  numerator: bigint;
  denominator: bigint;
}

/** mantissa × 2^exponent, where the mantissa has all its bits. */
interface Binary {
  mantissa: bigint;
  exponent: number;
}

const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

function bitLength(value: bigint): number {
  const hex = value.toString(16);
  return 4 * (hex.length - 1) + 32 - Math.clz32(parseInt(hex[0] as string, 16));
}

const MANTISSA_LIMIT = 1n << BigInt(PRECISION);

const POWERS_OF_TEN = Array.from({ length: 100 }, (_, exponent) => 10n ** BigInt(exponent));
const powerOfTen = (exponent: number): bigint => POWERS_OF_TEN[exponent] ?? 10n ** BigInt(exponent);

export function exactValue({ text }: RegoNumber): Fraction {
  const [, whole = "", decimals = "", power = "0"] = /^(-?\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(text) ?? [];
  const exponent = Number(power) - decimals.length;
  if (text.length > MAX_DIGITS || Math.abs(exponent) > MAX_DIGITS)
    throw new BuiltinFailure(`a number has more than ${MAX_DIGITS} digits`);
  const digits = BigInt(whole + decimals);
  const scale = powerOfTen(Math.abs(exponent));
  return exponent < 0 ? { numerator: digits, denominator: scale } : { numerator: digits * scale, denominator: 1n };
}

/** The magnitude, to the nearest and ties to even. */
function toBinary({ numerator, denominator }: Fraction): Binary {
  const size = magnitude(numerator);
  for (let exponent = bitLength(size) - bitLength(denominator) - PRECISION; ; exponent++) {
    const dividend = exponent < 0 ? size << BigInt(-exponent) : size;
    const divisor = exponent < 0 ? denominator : denominator << BigInt(exponent);
    const quotient = dividend / divisor;
    const twiceTheRest = 2n * (dividend - quotient * divisor);
    const roundsUp = twiceTheRest > divisor || (twiceTheRest === divisor && quotient % 2n === 1n);
    const mantissa = roundsUp ? quotient + 1n : quotient;
    if (mantissa < MANTISSA_LIMIT) return { mantissa, exponent };
  }
}

const isSmallInteger = ({ numerator, denominator }: Fraction): boolean =>
  numerator === 0n || (denominator === 1n && magnitude(numerator) < MANTISSA_LIMIT);

export function rounded(value: Fraction): Fraction {
  if (isSmallInteger(value)) return value;
  const { mantissa, exponent } = toBinary(value);
  const numerator = value.numerator < 0n ? -mantissa : mantissa;
  return exponent < 0
    ? { numerator, denominator: 1n << BigInt(-exponent) }
    : { numerator: numerator << BigInt(exponent), denominator: 1n };
}

/** Rounds a result, and writes it as OPA would. */
export function toRegoNumber(value: Fraction): RegoNumber {
  if (isSmallInteger(value)) return new RegoNumber(String(value.numerator));
  const binary = toBinary(value);
  const { digits, pointAt } = shortestDecimal(binary);
  const isWhole = binary.exponent >= 0 || binary.mantissa % (1n << BigInt(-binary.exponent)) === 0n;
  const text = isWhole ? digits.padEnd(pointAt, "0") : formatDecimal(digits, pointAt);
  return new RegoNumber(value.numerator < 0n ? `-${text}` : text);
}

function significant(value: bigint): string {
  const digits = String(value);
  let length = digits.length;
  while (digits[length - 1] === "0") length--;
  return digits.slice(0, length);
}

/**
 * The fewest digits that are within half a unit of the last bit, found as Go does: at the first digit in which the value
 * differs from a bound. The value is 0.digits × 10^pointAt.
 */
function shortestDecimal({ mantissa, exponent }: Binary): { digits: string; pointAt: number } {
  const places = Math.max(1 - exponent, 0);
  const halfUnit = exponent < 1 ? powerOfTen(places) >> BigInt(places) : 1n << BigInt(exponent - 1);
  const exact = 2n * mantissa * halfUnit;
  const lower = significant(exact - halfUnit);
  const upper = significant(exact + halfUnit);
  const text = String(exact);
  const boundsCount = mantissa % 2n === 0n;
  let shortest = exact;
  for (let length = 1; length <= text.length; length++) {
    // Most digits are those of both bounds.
    if (lower[length - 1] === upper[length - 1] && length < lower.length) continue;
    const digit = Number(text[length - 1]);
    const upperDigit = Number(upper[length - 1] ?? 0);
    const mayGoDown = digit !== Number(lower[length - 1] ?? 0) || (boundsCount && length === lower.length);
    const mayGoUp = digit !== upperDigit && (boundsCount || digit + 1 < upperDigit || length < upper.length);
    if (!mayGoDown && !mayGoUp) continue;
    const step = powerOfTen(text.length - length);
    const rest = exact % step;
    const upIsNearer = 2n * rest > step || (2n * rest === step && digit % 2 === 1);
    const goesUp = rest > 0n && mayGoUp && (upIsNearer || !mayGoDown);
    shortest = exact - rest + (goesUp ? step : 0n);
    break;
  }
  return { digits: significant(shortest), pointAt: String(shortest).length - places };
}

/** Go's %g: with an exponent if that is below -4, or 6 or more. */
export function formatDecimal(digits: string, pointAt: number): string {
  const exponent = pointAt - 1;
  if (exponent < -4 || exponent >= 6) {
    const mantissa = digits.length > 1 ? `${digits[0]}.${digits.slice(1)}` : digits;
    return `${mantissa}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
  }
  if (pointAt <= 0) return `0.${"0".repeat(-pointAt)}${digits}`;
  return pointAt >= digits.length
    ? digits.padEnd(pointAt, "0")
    : `${digits.slice(0, pointAt)}.${digits.slice(pointAt)}`;
}
