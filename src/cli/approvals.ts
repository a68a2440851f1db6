import type { Approval } from "../core/api/types.js";
import { isRecord } from "../core/base/json.js";
import { isoTime } from "../core/base/time.js";
import { count, describeGrant, printable, type Outcome } from "./output.js";
import { call, type ServiceOptions } from "./service-link.js";

type AnswerOptions = ServiceOptions & { note?: string };

function linesOf({
  id,
  expires_at: until,
  holder,
  principal,
  phase,
  rules,
  actions,
  resolved,
  ...rest
}: Approval): string[] {
  const { context, target, grant, masked } = rest;
  const lines = [
    `${id}  ${phase} by ${holder} for ${principal}, until ${isoTime(until)}`,
    ...rules.map(({ code, message }) => `  ${code}: ${message}`),
    ...actions.flatMap(({ scope, args, omitted }, index) => [
      `  ${[scope, ...(resolved[index] ?? []), args && JSON.stringify(args)].filter(Boolean).join(" ")}`,
      ...(omitted ? [`  not shown, and free to change: ${omitted.join(", ")}`] : []),
    ]),
    context && `  context ${JSON.stringify(context)}`,
    target && `  to ${target}`,
    grant && `  granting ${describeGrant({ constraints: [], ...grant })}`,
    masked && "  credentials in it are masked",
  ];
  return lines.filter((line) => typeof line === "string").map(printable);
}

export async function list(options: ServiceOptions): Promise<Outcome> {
  const isListing = (answer: unknown): boolean => isRecord(answer) && Array.isArray(answer.approvals);
  const listing = await call<{ approvals: Approval[]; total: number }>(
    options,
    ["approver", "admin"],
    isListing,
    "GET",
    "/v1/approvals",
  );
  return {
    yes: true,
    json: listing,
    lines: [...listing.approvals.flatMap(linesOf), `${count(listing.total, "approval")} pending.`],
  };
}

async function answer(
  { note, ...options }: AnswerOptions,
  id: string,
  status: "approved" | "rejected",
): Promise<Outcome> {
  const isAnswered = (reply: unknown): boolean => isRecord(reply) && reply.status === status;
  const body = { approve: status === "approved", note };
  const approval = await call<Approval>(
    options,
    "approver",
    isAnswered,
    "POST",
    `/v1/approvals/${encodeURIComponent(id)}`,
    body,
  );
  return { yes: true, json: approval, lines: [...linesOf(approval), `It is ${status}.`] };
}

export const approve = (options: AnswerOptions, id: string): Promise<Outcome> => answer(options, id, "approved");
export const reject = (options: AnswerOptions, id: string): Promise<Outcome> => answer(options, id, "rejected");
