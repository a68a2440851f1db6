import { LRUCache } from "lru-cache";
import { quote } from "../base/errors.js";
import { exactInteger } from "./numbers.js";
import { asString, BuiltinFailure, RegoNumber, type Value } from "./values.js";

/** Go also takes an hour of one digit, and a comma before the fraction. */
const RFC_3339 = /^(\d{4}-\d\d-\d\d)T(\d?\d):([0-5]\d:[0-5]\d)(?:[.,](\d+))?(?:Z|([+-])([01]\d|2[0-4]):([0-5]\d|60))$/;
const NS_PER_MS = 1_000_000n;

function requireInRange(nanoseconds: bigint): bigint {
  if (BigInt.asIntN(64, nanoseconds) !== nanoseconds) throw new BuiltinFailure("the time is outside 1677 to 2262");
  return nanoseconds;
}

export function parseRfc3339(value: Value): RegoNumber {
  const [, day, hour = "", rest, fraction = "", sign, offsetHours = 0, offsetMinutes = 0] =
    RFC_3339.exec(asString(value)) ?? [];
  const clock = new Date(`${day}T${hour.padStart(2, "0")}:${rest}Z`);
  // Date rolls 30 February and 24:00 over to the next day.
  if (Number.isNaN(clock.getTime()) || clock.toISOString().slice(0, 10) !== day)
    throw new BuiltinFailure(`${quote(value)} is not an RFC 3339 time`);
  const offsetMs = (sign === "-" ? -60_000 : 60_000) * (60 * Number(offsetHours) + Number(offsetMinutes));
  const nanoseconds = BigInt(clock.getTime() - offsetMs) * NS_PER_MS + BigInt(fraction.slice(0, 9).padEnd(9, "0"));
  return new RegoNumber(String(requireInRange(nanoseconds)));
}

const formats = new LRUCache<string, Intl.DateTimeFormat>({ max: 64 });

function formatFor(zone: string): Intl.DateTimeFormat {
  const date = { year: "numeric", month: "numeric", day: "numeric", weekday: "long" } as const;
  const clock = { hour: "numeric", minute: "numeric", second: "numeric", hourCycle: "h23" } as const;
  try {
    // Intl also takes offsets and lower case, which Go does not.
    if (!/^[A-Z]/.test(zone)) throw new RangeError();
    const format = formats.get(zone) ?? new Intl.DateTimeFormat("en-US", { ...date, ...clock, timeZone: zone });
    formats.set(zone, format);
    return format;
  } catch {
    throw new BuiltinFailure(`${quote(zone)} is not a time zone`);
  }
}

/** `value` is nanoseconds, alone or in an array with a zone. */
function partsOf(value: Value): Record<string, string | undefined> {
  const [time = null, zone = "", layout = ""] = Array.isArray(value) ? value : [value];
  asString(layout);
  const nanoseconds = requireInRange(exactInteger(time));
  const milliseconds = Number(nanoseconds / NS_PER_MS) - (nanoseconds % NS_PER_MS < 0n ? 1 : 0);
  const parts = formatFor(asString(zone) || "UTC").formatToParts(milliseconds);
  return Object.fromEntries(parts.map((part) => [part.type, part.value]));
}

export function dateOf(value: Value): number[] {
  const { year, month, day } = partsOf(value);
  return [year, month, day].map(Number);
}

export function clockOf(value: Value): number[] {
  const { hour, minute, second } = partsOf(value);
  return [hour, minute, second].map(Number);
}

export const weekdayOf = (value: Value): string | undefined => partsOf(value).weekday;
