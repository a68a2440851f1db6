import type { VNode } from "preact";
import type { Constraint, ExplainedDecision, Hop, Reason } from "../../core/api/types.js";
import { linkTo } from "../data/visit.js";
import { hopOf } from "./decision-row.js";
import { canRevoke, RevokeButton } from "./revoke.js";
import { pairsOf, Text, utc } from "./text.js";

const HOP_TARGETS = ["this agent", "this key", "this token"] as const;

const describe = ({ key, ...bound }: Constraint): string =>
  [key, ...Object.entries(bound).map(([type, value]) => `${type} ${JSON.stringify(value)}`)].join(" ");

export const termsOf = ({ scopes = [], constraints = [] }: Partial<Pick<Hop, "scopes" | "constraints">>): string[] => [
  ...scopes,
  ...constraints.map(describe),
];

export function ReasonLine({ reason, decision }: { reason: Reason; decision: ExplainedDecision }): VNode {
  return (
    <p class="reason">
      <code>
        ✗ <Text value={`${reason.gate}/${reason.code}`} />
      </code>{" "}
      at hop {hopOf(reason, decision)}: <Text value={reason.message} />
    </p>
  );
}

/** What the hop no longer says is struck out. This compares text; what covers what is the policy's to say, in its reasons. */
function Grant({ hop, parent, blame }: { hop: Hop; parent?: Hop; blame: Reason[] }): VNode {
  const own = termsOf(hop);
  const dropped = termsOf(parent ?? {}).filter((term) => !own.includes(term));
  const widens = (term: string): boolean =>
    blame.some(({ code, message }) => code === "not_narrower" && message.includes(` ${term},`));
  return (
    <>
      <a class="name" href={linkTo.decisions({ agent: hop.client_id })}>
        <Text value={hop.client_id} />
      </a>
      <div class="muted">
        from <Text value={hop.iss} />, until {utc(hop.exp)} <Text value={pairsOf(hop.ctx)} />
      </div>
      <div class="row">
        {own.map((term) => (
          <span class={widens(term) ? "chip fail" : "chip"}>
            <Text value={term} />
          </span>
        ))}
        {dropped.map((term) => (
          <del class="chip" title="In the parent's grant, and not in this one">
            <Text value={term} />
          </del>
        ))}
      </div>
    </>
  );
}

function RevokeButtons({ hop }: { hop: Hop }): VNode {
  const withheld = HOP_TARGETS.filter((target) => !canRevoke(target, hop));
  return (
    <div class="row revoke">
      {HOP_TARGETS.map((target) => (
        <RevokeButton target={target} hop={hop} />
      ))}
      {withheld.length > 0 && <span class="muted">The record cannot name {withheld.join(" or ")} exactly.</span>}
    </div>
  );
}

/** Of a chain that did not verify, the log has only each token's hash. */
export function Chain({ decision }: { decision: ExplainedDecision }): VNode {
  const { chain, hops, reasons } = decision;
  return (
    <ol class="chain">
      {chain.map((hash, index) => {
        const hop = hops[index];
        const blame = reasons.filter((reason) => reason.hop === index);
        return (
          <li class={blame.length > 0 ? "panel blamed" : "panel"}>
            <span class="muted">Hop {index} </span>
            {hop ? (
              <Grant hop={hop} parent={hops[index - 1]} blame={blame} />
            ) : (
              <>
                not verified, with the hash <code>{hash}</code>
              </>
            )}
            {blame.map((reason) => (
              <ReasonLine reason={reason} decision={decision} />
            ))}
            {hop && <RevokeButtons hop={hop} />}
          </li>
        );
      })}
    </ol>
  );
}
