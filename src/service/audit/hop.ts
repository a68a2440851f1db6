import { isDeepStrictEqual } from "node:util";
import type { LoggedDecision, Phase } from "../../core/api/types.js";
import type { Issuer } from "../../core/keys/issuer.js";
import { hasKey } from "../../core/keys/key-source.js";
import { TokenChecker } from "./check-tokens.js";
import { MASKED } from "./mask-values.js";
import type { LogReader, StoredDecision } from "./reader.js";

export interface PartyLog {
  records: LogReader;
  /** Why the record of this decision cannot be trusted, if it cannot. */
  findTampering(id: string): Promise<string | undefined>;
}

export interface HopCheck {
  check: "tokens" | "sender" | "receiver" | "agreement";
  status: "pass" | "fail" | "not_checked";
  detail: string;
}

export interface HopReport {
  /** `incomplete` if nothing failed and something was not checked. */
  result: "pass" | "fail" | "incomplete";
  token: string;
  checks: HopCheck[];
}

export interface HopInquiry {
  /** A decision's id from either log, or the id of the hop's token. */
  subject: string;
  sender: PartyLog | undefined;
  receiver: PartyLog | undefined;
  issuers: ReadonlyMap<string, Issuer>;
  onProgress?: (bytes: number) => void;
}

/** Checks one hop: that its tokens hold, that the sender's service allowed sending it, and the receiver's receiving it. */
export async function auditHop({ subject, sender, receiver, issuers, onProgress }: HopInquiry): Promise<HopReport> {
  const named = (await sender?.records.find(subject)) ?? (await receiver?.records.find(subject));
  const token = named?.record.chain.at(-1) ?? subject;
  const sent = await findHop(sender, "send", token, onProgress);
  const received = await findHop(receiver, "receive", token, onProgress);
  const checks = [
    await checkTokens(
      [sent, received].find((found) => found?.record.chain_at),
      issuers,
    ),
    await checkParty("sender", sender, sent, "send"),
    await checkParty("receiver", receiver, received, "receive"),
    checkAgreement(sent, received),
  ];
  const has = (status: HopCheck["status"]): boolean => checks.some((check) => check.status === status);
  if (has("fail")) return { result: "fail", token, checks };
  return { result: has("not_checked") ? "incomplete" : "pass", token, checks };
}

/** The allow if there is one, or else the latest denial: a replay that was refused does not undo the hop. */
async function findHop(
  log: PartyLog | undefined,
  phase: Phase,
  token: string,
  onProgress: HopInquiry["onProgress"],
): Promise<StoredDecision | undefined> {
  let denial: StoredDecision | undefined;
  for await (const found of log?.records.matching({ token }, { onProgress }) ?? []) {
    if (found.record.phase !== phase || found.record.chain.at(-1) !== token) continue;
    if (found.record.allow) return found;
    denial ??= found;
  }
  return denial;
}

async function checkTokens(found: StoredDecision | undefined, issuers: HopInquiry["issuers"]): Promise<HopCheck> {
  const check = "tokens";
  if (!found) return { check, status: "not_checked", detail: "neither log holds the hop's tokens" };
  const checker = new TokenChecker();
  const logged = found.tokens();
  const { fault, underivable } = await checker.check(logged);
  const problem = fault ?? underivable;
  if (problem !== undefined) return { check, status: "fail", detail: problem };
  if (checker.unchecked.length > 0)
    return { check, status: "not_checked", detail: "no public key can check these tokens' signatures" };
  const stranger = [...checker.issuerKeys].find(([thumbprint, iss]) => !hasKey(issuers.get(iss)?.keys, thumbprint));
  if (stranger)
    return {
      check,
      status: "not_checked",
      detail: `the tokens are signed with ${stranger[0]}, which the configuration does not have as a key of ${stranger[1]}`,
    };
  const last = logged.at(-1)?.token;
  return {
    check,
    status: "pass",
    detail: `${last?.iss} granted ${Object.keys(last?.scopes ?? {}).join(", ") || "nothing"} to ${last?.holder}`,
  };
}

async function checkParty(
  check: "sender" | "receiver",
  log: PartyLog | undefined,
  found: StoredDecision | undefined,
  phase: Phase,
): Promise<HopCheck> {
  if (!log) return { check, status: "not_checked", detail: `the ${check}'s log was not given` };
  if (!found) return { check, status: "fail", detail: `the ${check}'s log has no ${phase} for this token` };
  const { decision_id: id, allow, reasons } = found.record;
  const problem = await log.findTampering(id);
  if (problem !== undefined) return { check, status: "fail", detail: problem };
  if (!allow)
    return {
      check,
      status: "fail",
      detail: `${phase} was denied in ${id}: ${reasons.map(({ code }) => code).join(", ")}`,
    };
  return { check, status: "pass", detail: `${phase} was allowed in ${id}` };
}

const declared = ({ task: { id, context = {}, actions }, caller }: LoggedDecision): object => ({
  id,
  context,
  actions: (caller?.webhook ? actions.slice(0, -1) : actions).map(({ scope, resource, as, args }) => ({
    scope,
    resource,
    as,
    args,
  })),
});

function checkAgreement(sent: StoredDecision | undefined, received: StoredDecision | undefined): HopCheck {
  const check = "agreement";
  if (!sent || !received) return { check, status: "not_checked", detail: "it needs both records" };
  if (sent.record.audience !== received.record.audience)
    return { check, status: "fail", detail: "the two sides name different audiences" };
  // A cut value's digest can be compared, and a masked one has none.
  if (!isDeepStrictEqual(declared(sent.record), declared(received.record)))
    return { check, status: "fail", detail: "the task that was received is not the one that was sent" };
  const masked = JSON.stringify(sent.record.task).includes(MASKED) ? ", apart from its masked values" : "";
  return { check, status: "pass", detail: `both sides judged the same chain, audience and task${masked}` };
}
