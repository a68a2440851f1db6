// What approvers, and the clients that wait for them, can do with an approval.
import { setTimeout as sleep } from "node:timers/promises";
import type { Approval, ApprovalAnswer } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import type { ShownCall } from "../approvals/call.js";
import type { ApprovalChange, ApprovalState } from "../state/store.js";
import type { ClientConfig } from "../trust/clients.js";
import type { Service } from "./service.js";

const MAX_LISTED = 200;
/** Another worker or replica may take the answer, so a waiter asks the store. */
const POLL_MS = 250;

const notFound = (): InputError => new InputError("There is no approval with this id for this client", 404);

function toApproval({ state, shown }: Required<ApprovalChange>): Approval {
  const { id, status, created_at, expires_at, asked_by, answered_by, note, principal } = state;
  const isLapsed = (status === "pending" || status === "approved") && now() >= expires_at;
  const times = { created_at, expires_at };
  return {
    id,
    status: isLapsed ? "expired" : status,
    ...times,
    asked_by,
    answered_by,
    note,
    principal,
    ...(JSON.parse(shown) as ShownCall),
  };
}

function oversees(
  { configured }: Service,
  { roles, approves_for: patterns }: ClientConfig,
  { principal }: ApprovalState,
): boolean {
  return (
    (roles.includes("approver") || roles.includes("admin")) &&
    (!patterns || configured.policy.matchesAny(patterns, principal))
  );
}

async function find(service: Service, client: ClientConfig, id: string): Promise<Required<ApprovalChange>> {
  const found = /^[0-9a-f]{32}$/.test(id) ? await service.store.approval(id) : undefined;
  if (!found || !(found.state.asked_by.includes(client.id) || oversees(service, client, found.state))) throw notFound();
  return found;
}

export async function listApprovals(
  service: Service,
  client: ClientConfig,
): Promise<{ approvals: Approval[]; total: number }> {
  if (!client.roles.includes("approver") && !client.roles.includes("admin"))
    throw new InputError(`The client ${client.id} does not have the role admin or approver`, 403);
  const pending = (await service.store.pendingApprovals(now())).filter((state) => oversees(service, client, state));
  const approvals: Approval[] = [];
  for (const { id } of pending.slice(0, MAX_LISTED)) {
    const found = await service.store.approval(id);
    if (found) approvals.push(toApproval(found));
  }
  return { approvals, total: pending.length };
}

/** While it is pending, this waits for `waitSeconds`, or until `isAbandoned`. */
export async function getApproval(
  service: Service,
  client: ClientConfig,
  id: string,
  waitSeconds: number,
  isAbandoned: () => boolean = () => false,
): Promise<Approval> {
  const deadline = performance.now() + 1000 * waitSeconds;
  for (;;) {
    const approval = toApproval(await find(service, client, id));
    const leftMs = deadline - performance.now();
    if (approval.status !== "pending" || leftMs <= 0) return approval;
    await sleep(Math.min(POLL_MS, leftMs));
    if (isAbandoned()) return approval;
  }
}

export async function answerApproval(
  service: Service,
  client: ClientConfig,
  id: string,
  { approve, note }: ApprovalAnswer,
): Promise<Approval> {
  const { store, log } = service;
  const found = await find(service, client, id);
  const { holder } = toApproval(found);
  log.requireWritable();
  const { root, expires_at: expiresAt } = found.state;
  let outcome: ApprovalState | InputError = notFound();
  await store.transact([], [{ id: root, expiresAt, lifetime: 0 }], [root], ({ approvals }) => {
    const state = approvals.find((each) => each.id === id);
    if (state?.asked_by.includes(client.id) || client.acts_for.includes(holder))
      outcome = new InputError(
        `The client ${client.id} asked for this approval, or is its agent, so it cannot answer it`,
        403,
      );
    else if (state?.status !== "pending" || now() >= expiresAt)
      outcome = new InputError("This approval is no longer pending", 409);
    else outcome = { ...state, status: approve ? "approved" : "rejected", answered_by: client.id, note };
    return { totals: new Map(), admissions: [], approvals: outcome instanceof InputError ? [] : [{ state: outcome }] };
  });
  if (outcome instanceof InputError) throw outcome;
  log.record({ type: "approval", client: client.id, id, approved: approve, note });
  return toApproval({ state: outcome, shown: found.shown });
}
