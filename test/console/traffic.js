import { newKey } from "../kit/tokens.js";

export const TASK = { id: "q3-summary", context: { tenant: "acme" } };

export const named = (name) => ({ id: `spiffe://acme.example/${name}`, key: newKey() });

const rows = (max) => [{ key: "max_rows", max }];

/** One request: an orchestrator delegates to a planner and a mailer, and the planner to an executor. */
export function delegations(service) {
  const orchestrator = service.chain.grant(["crm.*", "mail.send", "net:egress:*.acme.example", "task:delegate"], {
    to: named("ns/production/sa/orchestrator"),
    constraints: rows(100000),
    claims: { ctx: TASK.context },
  });
  const planner = orchestrator.grant(["crm.read", "net:egress:*.acme.example", "task:delegate"], {
    to: named("planner"),
    constraints: rows(5000),
  });
  const executor = planner.grant(["crm.read"], { to: named("executor"), constraints: rows(2000) });
  const mailer = orchestrator.grant(["mail.send"], { to: named("mailer"), constraints: rows(1) });
  return { orchestrator, planner, executor, mailer };
}

export const read = (chain, count = 1) => chain.act("crm.read", { ...TASK, args: { rows: count } });

export const decisionAt = ({ decision_id: id }) => `#/decisions/${encodeURIComponent(id)}`;
