import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ExplainedDecision, LoggedDecision } from "../../core/api/types.js";
import { useLoad } from "../data/load.js";
import { usePages } from "../data/paging.js";
import { linkTo, type Visit } from "../data/visit.js";
import { Button } from "../parts/controls.js";
import { DecisionTable } from "../parts/decision-row.js";
import { Section, Title } from "../parts/layout.js";
import { Refresh, WhenListed } from "../parts/loading.js";
import { RevokeButton } from "../parts/revoke.js";
import { count, Text } from "../parts/text.js";
import type { DecisionsAnswer } from "./decisions.js";

const PAGE_SIZE = 500;
const FIRST_SHOWN = 3;

/** The newest record of each list that was opened in full. Back brings the same records, and so finds it open. */
const opened = new WeakSet<LoggedDecision>();

/** At first, the earliest few that were allowed and the earliest few that were not. */
function SomeDecisions({ decisions }: { decisions: LoggedDecision[] }): VNode {
  const newest = decisions.at(-1) as LoggedDecision;
  const [all, setAll] = useState(opened.has(newest));
  const showAll = (): void => {
    opened.add(newest);
    setAll(true);
  };
  const byOutcome = Map.groupBy(decisions, ({ allow }) => allow);
  const first = new Set([...byOutcome.values()].flatMap((alike) => alike.slice(0, FIRST_SHOWN)));
  const shown = decisions.filter((decision) => all || first.has(decision));
  return (
    <>
      <DecisionTable decisions={shown} withAgent={false} />
      {shown.length < decisions.length && <Button onPress={showAll}>Show all {count(decisions.length)}</Button>}
    </>
  );
}

/** The agents at hop `depth`, each with its own decisions and then those to whom it delegated. */
function Branches({ decisions, depth }: { decisions: LoggedDecision[]; depth: number }): VNode {
  // By name and not by token, since a renewal gives the same agent a new one.
  const byAgent = Map.groupBy(decisions, ({ agents }) => agents?.[depth] ?? "");
  return (
    <ul class="tree">
      {[...byAgent].map(([agent, branch]) => {
        const own = branch.filter(({ agents }) => agents?.length === depth + 1);
        const delegated = branch.filter(({ agents }) => agents?.length !== depth + 1);
        const allowed = own.filter(({ allow }) => allow).length;
        const observed = own.filter(({ enforced }) => enforced === false).length;
        const denied = own.length - allowed - observed;
        return (
          <li key={agent}>
            <div class={denied > 0 ? "panel agent blamed" : "panel agent"}>
              <h3>
                <span class="muted">Hop {depth}</span>
                <a class="name" href={linkTo.decisions({ agent })}>
                  <Text value={agent} brief />
                </a>
                {allowed > 0 && <span class="badge pass">{count(allowed)} allowed</span>}
                {denied > 0 && <span class="badge fail">{count(denied)} denied</span>}
                {observed > 0 && <span class="badge waived">{count(observed)} observed</span>}
              </h3>
              {own.length > 0 && <SomeDecisions decisions={own} />}
            </div>
            {delegated.length > 0 && <Branches decisions={delegated} depth={depth + 1} />}
          </li>
        );
      })}
    </ul>
  );
}

/** A list's records have no grants, so the first token comes from one decision in full. */
function RevokeRequest({ decisionId }: { decisionId: string }): VNode | null {
  const first = useLoad<ExplainedDecision>(`decisions/${encodeURIComponent(decisionId)}`).data?.hops[0];
  return first ? <RevokeButton target="the whole request" hop={first} /> : null;
}

function Request({ decisions, partial }: { decisions: LoggedDecision[]; partial: boolean }): VNode {
  const verified = decisions.filter(({ agents }) => agents?.length);
  const unverified = decisions.filter(({ agents }) => !agents?.length);
  const newest = verified.at(-1);
  if (decisions.length === 0) return <p class="panel">The log has no decision of this request.</p>;
  return (
    <>
      <div class="title">
        <span>
          {partial && "The newest "}
          {count(decisions.length)} {decisions.length === 1 ? "decision" : "decisions"}
          {newest?.principal && (
            <>
              {" "}
              for <Text value={newest.principal} brief />
            </>
          )}
        </span>
        <div class="late-button">
          {newest && <RevokeRequest key={newest.decision_id} decisionId={newest.decision_id} />}
        </div>
      </div>
      <Branches decisions={verified} depth={0} />
      {unverified.length > 0 && (
        <Section heading="Chains that did not verify">
          <SomeDecisions decisions={unverified} />
        </Section>
      )}
    </>
  );
}

export function RequestPage({ root, visit }: { root: string; visit: Visit }): VNode {
  const paged = usePages<DecisionsAnswer>("decisions", () => ({ root, limit: PAGE_SIZE }), visit);
  return (
    <>
      <Title text="Request">
        <Refresh paged={paged} />
      </Title>
      <WhenListed paged={paged}>
        {(pages) => <Request decisions={pages.flatMap((page) => page.decisions).reverse()} partial={paged.hasOlder} />}
      </WhenListed>
    </>
  );
}
