import type { VNode } from "preact";
import type { LoggedDecision } from "../../core/api/types.js";
import { linkTo } from "../data/visit.js";
import { Table } from "./layout.js";
import { Text, utc } from "./text.js";

const ACTIONS_SHOWN = 3;

interface Props {
  decision: LoggedDecision;
}

export function Outcome({ decision }: Props): VNode {
  if (decision.allow) return <span class="badge pass">allow</span>;
  if (decision.enforced !== false) return <span class="badge fail">deny</span>;
  return (
    <span class="badge waived" title="Denied, but not enforced: the call went ahead">
      observed
    </span>
  );
}

/** A reason that blames no token is about what the last one's agent asked for. */
export const hopOf = ({ hop }: { hop?: number }, { chain }: LoggedDecision): number =>
  hop ?? Math.max(chain.length - 1, 0);

/** The denied actions come first, so that the allowed ones cannot hide them. */
function Actions({ decision: { task, reasons, target_url: target } }: Props): VNode {
  const blamed = new Set(reasons.map(({ action }) => action));
  const textsOf = (denied: boolean): string[] => [
    ...new Set(
      task.actions
        .filter((_, index) => blamed.has(index) === denied)
        .map(({ scope, resource }) => (resource === undefined ? scope : `${scope} ${resource}`)),
    ),
  ];
  const denied = textsOf(true);
  const others = textsOf(false).filter((text) => !denied.includes(text));
  const shownOthers = others.slice(0, Math.max(ACTIONS_SHOWN - denied.length, 0));
  return (
    <ul>
      {denied.slice(0, ACTIONS_SHOWN).map((text) => (
        <li class="denied">
          <code>
            ✗ <Text value={text} brief />
          </code>
        </li>
      ))}
      {denied.length > ACTIONS_SHOWN && <li class="denied">and {denied.length - ACTIONS_SHOWN} more denied</li>}
      {shownOthers.map((text) => (
        <li>
          <code>
            <Text value={text} brief />
          </code>
        </li>
      ))}
      {others.length > shownOthers.length && <li class="muted">and {others.length - shownOthers.length} more</li>}
      {target && (
        <li class="muted">
          to <Text value={target} brief />
        </li>
      )}
    </ul>
  );
}

function Reasons({ decision }: Props): VNode {
  const hopsByCode = Map.groupBy(decision.reasons, ({ gate, code }) => `${gate}/${code}`);
  return (
    <ul>
      {[...hopsByCode].map(([code, reasons]) => (
        <li>
          <code>
            <Text value={code} brief />
          </code>{" "}
          <span class="muted unbroken">
            at hop {[...new Set(reasons.map((reason) => hopOf(reason, decision)))].join(", ")}
          </span>
        </li>
      ))}
      {[...new Set(decision.warnings?.map(({ code }) => code))].map((code) => (
        <li class="warning">
          warning{" "}
          <code>
            <Text value={code} brief />
          </code>
        </li>
      ))}
    </ul>
  );
}

function Row({ decision, withAgent }: Props & { withAgent: boolean }): VNode {
  const agent = decision.agents?.at(-1);
  return (
    <tr>
      <td class="time">
        <a href={linkTo.decision(decision.decision_id)}>{utc(decision.time)}</a>
      </td>
      <td class="outcome">
        <Outcome decision={decision} /> {decision.phase}
      </td>
      {withAgent && (
        <td>{agent === undefined ? <span class="muted">not verified</span> : <Text value={agent} brief />}</td>
      )}
      <td>
        <Actions decision={decision} />
      </td>
      <td>
        <Reasons decision={decision} />
      </td>
    </tr>
  );
}

export function DecisionTable({ decisions, withAgent }: { decisions: LoggedDecision[]; withAgent: boolean }): VNode {
  return (
    <Table kind="decisions" headings={["Time", "Decision", ...(withAgent ? ["Agent"] : []), "Actions", "Reasons"]}>
      {decisions.map((decision) => (
        <Row key={decision.decision_id} decision={decision} withAgent={withAgent} />
      ))}
    </Table>
  );
}
