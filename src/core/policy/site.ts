import type { Effective } from "../api/types.js";
import type { Chain } from "../chain/chain.js";
import type { Facts, Question } from "../facts/question.js";
import type { LocalTime, SiteInput } from "./input.js";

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

export function siteInput(
  { root, tokens, profile }: Chain,
  question: Question,
  facts: Facts,
  effective: Effective,
  clock: LocalClock,
): SiteInput {
  const { target, now } = facts;
  return {
    phase: question.phase,
    client: question.client,
    audience: question.audience,
    task: question.task,
    resolved: facts.opens.map((opens, index) => opens.concat(facts.resolutions[index]?.aliases ?? [])),
    effective,
    profile,
    issuer: root.iss,
    principal: root.sub,
    pinned: root.ctx ?? {},
    chain: tokens.map(({ iss, holder, header, iat, exp }) => ({
      iss,
      client_id: holder,
      signed_by: header.signedBy,
      iat,
      exp,
    })),
    target: target?.url ? { url: target.url, host: target.host } : undefined,
    now,
    local_time: clock.at(now),
  };
}
