import type { VNode } from "preact";
import type { Overview } from "../../core/api/types.js";
import { useLoad } from "../data/load.js";
import { RANGES } from "../data/ranges.js";
import { linkTo } from "../data/visit.js";
import { Chart } from "../parts/chart.js";
import { Title } from "../parts/layout.js";
import { WhenLoaded } from "../parts/loading.js";
import { count, Text, timeOfDay } from "../parts/text.js";

const EVERY_MS = 3000;
const NAMES_SHOWN = 5;

interface Ranking {
  heading: string;
  of: keyof Overview["top"];
  colour: "allow" | "deny" | "observed" | "plain";
  filtersFor: (name: string) => Record<string, string>;
}

const RANKINGS: Ranking[] = [
  { heading: "Top reasons", of: "reasons", colour: "deny", filtersFor: (code) => ({ code }) },
  {
    heading: "Most denied agents",
    of: "denied_agents",
    colour: "deny",
    filtersFor: (agent) => ({ agent, decision: "deny" }),
  },
  { heading: "Busiest agents", of: "agents", colour: "plain", filtersFor: (agent) => ({ agent }) },
  { heading: "Top site rules", of: "rules", colour: "deny", filtersFor: (code) => ({ code }) },
  { heading: "Warnings", of: "warnings", colour: "observed", filtersFor: (warning) => ({ warning }) },
  {
    heading: "Observed denials",
    of: "observed",
    colour: "observed",
    filtersFor: (code) => ({ code, decision: "observed" }),
  },
];

interface Props {
  overview: Overview;
  minutes: string;
}

function Totals({ overview: { buckets, pending_approvals: pending }, minutes }: Props): VNode {
  const sum = (kind: "allow" | "deny" | "observed"): number =>
    buckets.reduce((total, bucket) => total + bucket[kind], 0);
  const link = (decision: string): string => linkTo.decisions({ decision, minutes });
  const totals = [
    { label: "Allowed", number: sum("allow"), colour: "allow", href: link("allow") },
    { label: "Denied", number: sum("deny"), colour: "deny", href: link("deny") },
    { label: "Denied, only observed", number: sum("observed"), colour: "observed", href: link("observed") },
    { label: "Pending approvals", number: pending, colour: "plain", href: "#/approvals" },
  ];
  return (
    <div class="totals">
      {totals.map(({ label, number, colour, href }) => (
        <a class={`panel ${colour}`} href={href}>
          {label} <strong>{count(number)}</strong>
        </a>
      ))}
    </div>
  );
}

function TopList({
  ranking: { heading, of, colour, filtersFor },
  overview,
  minutes,
}: Props & { ranking: Ranking }): VNode {
  const counts = overview.top[of];
  const most = counts[0]?.count ?? 1;
  const entries = counts.map(({ name, count: number }) => (
    <li key={name}>
      <a href={linkTo.decisions({ ...filtersFor(name), minutes })}>
        <Text value={name} brief /> <span class="number">{count(number)}</span>
        <span class="share" style={{ width: `${(100 * number) / most}%` }} />
      </a>
    </li>
  ));
  return (
    <section class={`panel ranking ${colour}`} aria-label={heading}>
      <h2>{heading}</h2>
      {counts.length === 0 ? <p class="muted">None</p> : <ol>{entries.slice(0, NAMES_SHOWN)}</ol>}
      {counts.length > NAMES_SHOWN && (
        <details>
          <summary>{counts.length - NAMES_SHOWN} more</summary>
          <ol>{entries.slice(NAMES_SHOWN)}</ol>
        </details>
      )}
    </section>
  );
}

export function OverviewPage({ query: { minutes = "60" } }: { query: Record<string, string> }): VNode {
  const loaded = useLoad<Overview>(`overview?minutes=${encodeURIComponent(minutes)}`, EVERY_MS);
  return (
    <>
      <Title text="Overview">
        <div class="tools">
          {loaded.at !== undefined && !loaded.failure && <span class="muted">Updated {timeOfDay(loaded.at)}</span>}
          <div class="ranges" role="group" aria-label="Range">
            {Object.entries(RANGES).map(([value, length]) => (
              <a href={`#/overview?minutes=${value}`} aria-current={value === minutes}>
                {length.replace("minutes", "min")}
              </a>
            ))}
          </div>
        </div>
      </Title>
      <WhenLoaded loaded={loaded}>
        {(overview) => (
          <>
            <Totals overview={overview} minutes={minutes} />
            <Chart buckets={overview.buckets} step_s={overview.step_s} />
            <div class="rankings">
              {RANKINGS.map((ranking) => (
                <TopList ranking={ranking} overview={overview} minutes={minutes} />
              ))}
            </div>
          </>
        )}
      </WhenLoaded>
    </>
  );
}
