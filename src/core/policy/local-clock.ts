import type { LocalTime } from "./input.js";

/** Tells the time in each zone. Formatting is slow, so it is done once a minute. */
export class LocalClock {
  #formats: [string, Intl.DateTimeFormat][] | undefined;
  #minute = NaN;
  #times: Record<string, LocalTime> = {};

  constructor(private readonly zones: readonly string[]) {}

  at(now: number): Record<string, LocalTime> {
    const minute = Math.floor(now / 60);
    if (minute !== this.#minute) {
      const fields = {
        year: "numeric",
        month: "2-digit",
        day: "2-digit",
        hour: "numeric",
        minute: "numeric",
        weekday: "long",
        hourCycle: "h23",
      } as const;
      this.#formats ??= ["UTC", ...this.zones].map((timeZone) => [
        timeZone,
        new Intl.DateTimeFormat("en-US", { ...fields, timeZone }),
      ]);
      this.#times = Object.fromEntries(this.#formats.map(([zone, format]) => [zone, read(format, now)]));
      this.#minute = minute;
    }
    return this.#times;
  }
}

function read(format: Intl.DateTimeFormat, now: number): LocalTime {
  const {
    year,
    month,
    day,
    hour,
    minute,
    weekday = "",
  } = Object.fromEntries(format.formatToParts(now * 1000).map(({ type, value }) => [type, value]));
  return { hour: Number(hour), minute: Number(minute), weekday, date: `${year}-${month}-${day}` };
}
