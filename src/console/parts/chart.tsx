import type { VNode } from "preact";
import type { Overview } from "../../core/api/types.js";
import { linkTo } from "../data/visit.js";
import { count, timeOfDay } from "./text.js";

const TIMES_SHOWN = 5;

type Bucket = Overview["buckets"][number];

const minuteOf = (seconds: number): string => timeOfDay(seconds).slice(0, 5);

/** The least round number that is `highest` or more, and has a whole half. */
function scaleFor(highest: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return [2, 3, 4, 6, 8, 10].map((factor) => factor * power).find((top) => top >= highest && top % 2 === 0) ?? highest;
}

function Bar({ bucket, step, top }: { bucket: Bucket; step: number; top: number }): VNode {
  const { time, allow, deny, observed } = bucket;
  const parts = { allow, observed, deny: deny - observed };
  const summary = `${minuteOf(time)} UTC: ${count(allow)} allowed, ${count(parts.deny)} denied, ${count(observed)} observed`;
  if (allow + deny === 0) return <span title={summary} />;
  return (
    <a
      href={linkTo.decisions({ since: String(time), until: String(time + step) })}
      title={summary}
      aria-label={summary}
    >
      {Object.entries(parts).map(
        ([kind, number]) =>
          number > 0 && <span key={kind} class={kind} style={{ height: `${(100 * number) / top}%` }} />,
      )}
    </a>
  );
}

/** Stacked bars, with denials at the foot, where they are easiest to compare. Each leads to its decisions. */
export function Chart({ buckets, step_s: step }: Pick<Overview, "buckets" | "step_s">): VNode {
  const top = scaleFor(Math.max(0, ...buckets.map(({ allow, deny }) => allow + deny)));
  const barsPerLabel = Math.ceil(buckets.length / TIMES_SHOWN);
  return (
    <figure class="panel chart">
      <figcaption>
        <span>Decisions per {step === 60 ? "minute" : `${step / 60} minutes`}, in UTC</span>
        <span class="legend allow">Allowed</span>
        <span class="legend deny">Denied</span>
        <span class="legend observed">Observed</span>
      </figcaption>
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((number) => (
          <span>{count(number)}</span>
        ))}
      </div>
      <div class="bars">
        {buckets.map((bucket) => (
          <Bar key={bucket.time} bucket={bucket} step={step} top={top} />
        ))}
      </div>
      <div class="times" aria-hidden="true">
        {buckets.map(({ time }, index) => (
          <span>{index % barsPerLabel === Math.floor(barsPerLabel / 2) && minuteOf(time)}</span>
        ))}
      </div>
    </figure>
  );
}
