import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Approval } from "../../core/api/types.js";
import { useAction } from "../data/action.js";
import { api } from "../data/api.js";
import { Button } from "./controls.js";
import { Facts } from "./layout.js";
import { ChangeFailure } from "./loading.js";
import { Lines, Text, utc } from "./text.js";

/** As JSON, so that the text "5" is not taken for the number. */
const exactly = (value: unknown): VNode => <Lines value={JSON.stringify(value, null, 2)} />;

function Question({ approval }: { approval: Approval }): VNode {
  const { rules, principal, holder, agents, phase, context, target, grant, masked, actions, resolved } = approval;
  return (
    <>
      <h2>
        <Text value={rules.map(({ message }) => message).join("; ")} />
      </h2>
      <Facts
        of={{
          [phase === "send" ? "To agent" : "Agent"]: holder,
          For: principal,
          Through: agents.slice(0, -1).join(" → "),
          Target: target,
          Granting: grant && exactly(grant),
          Context: context && exactly(context),
          Expires: utc(approval.expires_at),
          Masked: masked && "Credentials are shown as [masked]. The approval covers their real values.",
        }}
      />
      {actions.map(({ scope, resource, args, omitted }, index) => (
        <Facts
          of={{
            Action: scope,
            Resource: resource !== undefined && exactly(resource),
            Opens: resolved[index]?.length ? exactly(resolved[index]) : undefined,
            Arguments: args && exactly(args),
            "Not shown, and free to change": omitted?.join(", "),
          }}
        />
      ))}
    </>
  );
}

interface CardProps {
  approval: Approval;
  pending: boolean;
  onAnswered: () => void;
}

/** It keeps its height whatever becomes of it, so the cards below it stay where they are. */
export function ApprovalCard({ approval, pending, onAnswered }: CardProps): VNode {
  const note = useRef<HTMLInputElement>(null);
  const { busy, failure, run } = useAction();
  const [answered, setAnswered] = useState<"Approved" | "Rejected">();
  const inactive = busy || !pending;
  const answer = (approve: boolean): void =>
    run(async () => {
      const body = { approve, note: note.current?.value || undefined };
      await api("POST", `approvals/${encodeURIComponent(approval.id)}`, { body });
      setAnswered(approve ? "Approved" : "Rejected");
      onAnswered();
    });
  return (
    <article class={pending ? "approval" : "approval settled"}>
      <Question approval={approval} />
      <div class="answer">
        <label>
          Note
          <input ref={note} maxlength={2000} autocomplete="off" disabled={!pending} />
        </label>
        <Button look="primary" onPress={() => answer(true)} inactive={inactive}>
          Approve
        </Button>
        <Button onPress={() => answer(false)} inactive={inactive}>
          Reject
        </Button>
      </div>
      <div class="result" role="status">
        <ChangeFailure failure={failure} />
        {busy && <p class="muted">Sending…</p>}
        {answered && <p class="success">{answered}.</p>}
        {!pending && !answered && !busy && <p class="notice">No longer pending: it was answered, or has expired.</p>}
      </div>
    </article>
  );
}
