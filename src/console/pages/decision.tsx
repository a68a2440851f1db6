import type { VNode } from "preact";
import type { ExplainedDecision } from "../../core/api/types.js";
import { useLoad } from "../data/load.js";
import { linkTo } from "../data/visit.js";
import { Chain, ReasonLine, termsOf } from "../parts/chain.js";
import { Outcome } from "../parts/decision-row.js";
import { Facts, Section, Title } from "../parts/layout.js";
import { WhenLoaded } from "../parts/loading.js";
import { RevokeButton } from "../parts/revoke.js";
import { pairsOf, Text, utc } from "../parts/text.js";

const GATE_MARKS = { pass: "✓", fail: "✗", waived: "waived:", not_checked: "not checked:" };
const PATHS_SHOWN = 10;

interface Props {
  decision: ExplainedDecision;
}

function Actions({ decision }: Props): VNode {
  return (
    <ol class="stack">
      {decision.task.actions.map(({ scope, resource, args }, index) => {
        const blame = decision.reasons.filter(({ action }) => action === index);
        const opens = decision.resolved?.[index] ?? [];
        return (
          <li class={blame.length > 0 ? "panel blamed" : "panel"}>
            <code>
              <Text value={[scope, resource, pairsOf(args)].filter(Boolean).join(" ")} />
            </code>
            {opens.length > 0 && (
              <div class="muted">
                opens <Text value={opens.slice(0, PATHS_SHOWN).join(", ")} />
                {opens.length > PATHS_SHOWN && ` and ${opens.length - PATHS_SHOWN} more`}
              </div>
            )}
            {blame.map((reason) => (
              <ReasonLine reason={reason} decision={decision} />
            ))}
          </li>
        );
      })}
    </ol>
  );
}

function Details({ decision }: Props): VNode {
  const { task, budgets = [], limits = [], marks = [], waived = [], warnings = [], trace_id: trace } = decision;
  const facts = {
    Time: utc(decision.time),
    Target: decision.target_url,
    Audience: decision.audience,
    Client: decision.client,
    Principal: decision.principal,
    Task: task.id,
    Trace: trace && <a href={linkTo.decisions({ trace })}>{trace}</a>,
    Context: pairsOf(task.context),
    Narrow: termsOf(decision.narrow ?? {}).join("; "),
    Effective: decision.effective && (termsOf(decision.effective).join("; ") || "nothing"),
    Budgets: budgets.map(({ key, hop, remaining }) => `${key} at hop ${hop}: ${remaining} left`).join("; "),
    Limits: limits.map(({ code, per, remaining }) => `${code}: ${remaining} left this ${per}`).join("; "),
    Approval: decision.approval?.id,
    "New marks": marks.join("; "),
    Waived: waived.map(({ code, reason }) => `${code} (${reason})`).join("; "),
    Warnings: warnings.map(({ code, message }) => `${code}: ${message}`).join("; "),
    Policy: decision.policy,
    Id: decision.decision_id,
  };
  return <Facts of={facts} />;
}

function Explanation({ decision }: Props): VNode {
  const { gates, task, reasons } = decision;
  return (
    <>
      {decision.enforced === false && <p class="notice">This denial was only observed: the call went ahead.</p>}
      <ul class="row" aria-label="Gates">
        {Object.entries(gates).map(([gate, status]) => (
          <li class={`badge ${status}`}>{`${GATE_MARKS[status]} ${gate}`}</li>
        ))}
      </ul>
      {reasons.length > 0 && (
        <Section heading="Reasons">
          <div class="panel blamed">
            {reasons.map((reason) => (
              <ReasonLine reason={reason} decision={decision} />
            ))}
          </div>
        </Section>
      )}
      <div class="columns">
        <Section heading="Chain">
          <Chain decision={decision} />
        </Section>
        <div>
          {task.actions.length > 0 && (
            <Section heading="Actions">
              <Actions decision={decision} />
            </Section>
          )}
          <Section heading="Details">
            <Details decision={decision} />
          </Section>
        </div>
      </div>
    </>
  );
}

export function DecisionPage({ id }: { id: string }): VNode {
  const loaded = useLoad<ExplainedDecision>(`decisions/${encodeURIComponent(id)}`);
  const decision = loaded.data;
  const heading = decision && (
    <>
      <Outcome decision={decision} /> {decision.phase} <span class="muted">{decision.fault}</span>
    </>
  );
  return (
    <>
      <Title text={heading ?? "Decision"}>
        <div class="tools">
          {decision?.root && <a href={linkTo.request(decision.root)}>See the whole request</a>}
          {decision?.hops[0] && <RevokeButton target="the whole request" hop={decision.hops[0]} />}
        </div>
      </Title>
      <WhenLoaded loaded={loaded}>{(data) => <Explanation decision={data} />}</WhenLoaded>
    </>
  );
}
