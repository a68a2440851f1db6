import { InputError, quote } from "./errors.js";

/** Unix seconds, with milliseconds as the fraction. */
export function now(): number {
  return Date.now() / 1000;
}

export function isoTime(seconds: number): string {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? `${seconds} (Unix seconds)` : date.toISOString().replace(".000", "");
}

const ISO_TIME = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** A date (midnight UTC) or a time with its zone. A time without a zone would be a guess. */
export function parseIsoTime(text: string, otherForms = ""): number {
  const seconds = ISO_TIME.test(text) ? Date.parse(text) / 1000 : NaN;
  if (Number.isNaN(seconds))
    throw new InputError(`${quote(text)} is not a time; write it as 2027-06-30T12:00:00Z${otherForms}`);
  return seconds;
}

/** The same, or Unix seconds. */
export function parseTime(text: string): number {
  return /^\d+(\.\d+)?$/.test(text) ? Number(text) : parseIsoTime(text, " or in Unix seconds");
}
