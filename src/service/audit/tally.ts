import type { Overview } from "../../core/api/types.js";
import { now } from "../../core/base/time.js";
import type { DecisionSummary } from "./recent-decisions.js";

const TALLIED_MINUTES = 1440;
/** Requests choose the names, so a minute keeps only its most frequent of each kind. */
const NAMES_PER_MINUTE = 50;
const MAX_NAME_LENGTH = 512;
const MAX_BUCKETS = 60;
const LISTED = 100;

type Kind = Exclude<keyof Overview["top"], "rules"> | "outcomes";
type Counts = Map<string, number>;

export const minuteOf = (time: number): number => Math.floor(time / 60);

const mostFrequent = (counts: Counts | undefined, limit: number): [string, number][] =>
  [...(counts ?? [])].sort((a, b) => b[1] - a[1]).slice(0, limit);

/** How often each outcome, reason and name occurs among some decisions. */
export class Tally {
  readonly #counts = new Map<Kind, Counts>();

  count({ allow, enforced, reasons, warnings, agents, principal }: DecisionSummary): void {
    const holder = agents?.at(-1);
    this.#add("outcomes", allow ? "allow" : "deny");
    this.#add("agents", holder);
    this.#add("principals", principal);
    if (warnings) for (const code of new Set(warnings.map((warning) => warning.code))) this.#add("warnings", code);
    if (allow) return;
    this.#add("denied_agents", holder);
    if (enforced === false) this.#add("outcomes", "observed");
    for (const reason of new Set(reasons.map(({ gate, code }) => `${gate}/${code}`))) {
      this.#add("reasons", reason);
      if (enforced === false) this.#add("observed", reason);
    }
  }

  /** `entries` are another tally's. */
  merge(entries: Iterable<[Kind, Iterable<[string, number]>]>): this {
    for (const [kind, counts] of entries) for (const [name, count] of counts) this.#add(kind, name, count);
    return this;
  }

  entries(): [Kind, [string, number][]][] {
    return [...this.#counts].map(([kind, counts]) => [kind, mostFrequent(counts, NAMES_PER_MINUTE)]);
  }

  trim(): void {
    for (const [kind, counts] of this.entries()) this.#counts.set(kind, new Map(counts));
  }

  of(kind: Kind, name: string): number {
    return this.#counts.get(kind)?.get(name) ?? 0;
  }

  top(kind: Kind): { name: string; count: number }[] {
    return mostFrequent(this.#counts.get(kind), LISTED).map(([name, count]) => ({ name, count }));
  }

  #add(kind: Kind, name: string | undefined, count = 1): void {
    if (name === undefined || name.length > MAX_NAME_LENGTH) return;
    let counts = this.#counts.get(kind);
    if (!counts) {
      counts = new Map();
      this.#counts.set(kind, counts);
    }
    counts.set(name, (counts.get(name) ?? 0) + count);
  }
}

/** A tally for each minute of the last day. */
export class Tallies extends Map<number, Tally> {
  static get firstMinute(): number {
    return minuteOf(now()) - TALLIED_MINUTES;
  }

  at(minute: number): Tally {
    const tally = this.get(minute) ?? new Tally();
    this.set(minute, tally);
    return tally;
  }

  dropOld(): void {
    for (const minute of this.keys()) if (minute < Tallies.firstMinute) this.delete(minute);
  }

  /** Buckets start at whole multiples of their length, so that they stay put from one look to the next. */
  overview(minutes: number): Pick<Overview, "step_s" | "buckets" | "top"> {
    const step = Math.ceil(minutes / MAX_BUCKETS);
    const count = Math.ceil(minutes / step);
    const first = (Math.floor(minuteOf(now()) / step) - count + 1) * step;
    const buckets = Array.from({ length: count }, (_, n) => ({
      time: 60 * (first + n * step),
      allow: 0,
      deny: 0,
      observed: 0,
    }));
    const all = new Tally();
    for (const [minute, tally] of this) {
      const bucket = buckets[Math.floor((minute - first) / step)];
      if (!bucket) continue;
      for (const outcome of ["allow", "deny", "observed"] as const) bucket[outcome] += tally.of("outcomes", outcome);
      all.merge(tally.entries());
    }
    const reasons = all.top("reasons");
    const top = {
      reasons,
      rules: reasons.filter(({ name }) => name.startsWith("site/")),
      warnings: all.top("warnings"),
      observed: all.top("observed"),
      agents: all.top("agents"),
      denied_agents: all.top("denied_agents"),
      principals: all.top("principals"),
    };
    return { step_s: 60 * step, buckets, top };
  }
}
