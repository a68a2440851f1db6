import type { VNode } from "preact";
import type { LoggedDecision, Overview } from "../../core/api/types.js";
import { useLoad } from "../data/load.js";
import { usePages } from "../data/paging.js";
import type { Visit } from "../data/visit.js";
import { DecisionTable } from "../parts/decision-row.js";
import { FilterForm, NoMatch, suggestionsFrom } from "../parts/filters.js";
import { Title } from "../parts/layout.js";
import { Refresh, WhenListed } from "../parts/loading.js";

export interface DecisionsAnswer {
  decisions: LoggedDecision[];
  next?: string;
}

/** The address keeps a recent range as `minutes`, so that a link to it stays recent. */
function searchOf({ minutes, ...filters }: Record<string, string>): Record<string, string> {
  if (!minutes) return filters;
  return { since: String(Math.floor(Date.now() / 1000) - 60 * Number(minutes)), ...filters };
}

export function DecisionsPage({ visit }: { visit: Visit }): VNode {
  const paged = usePages<DecisionsAnswer>("decisions", () => searchOf(visit.query), visit);
  const overview = useLoad<Overview>("overview?minutes=1440");
  const decisions = paged.data?.flatMap((page) => page.decisions) ?? [];
  const suggestions = suggestionsFrom(overview.data, decisions);
  return (
    <>
      <Title text="Decisions">
        <Refresh paged={paged} />
      </Title>
      <FilterForm filters={visit.query} suggestions={suggestions} />
      <WhenListed paged={paged}>
        {() =>
          decisions.length > 0 ? (
            <DecisionTable decisions={decisions} withAgent />
          ) : (
            <NoMatch filters={visit.query} suggestions={suggestions} />
          )
        }
      </WhenListed>
    </>
  );
}
