import type {
  Action,
  DecideRequest,
  Decision,
  ExplainedDecision,
  Revocation,
  RevocationRequest,
} from "../core/api/types.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/files.js";
import { isRecord } from "../core/base/json.js";
import { isoTime } from "../core/base/time.js";
import { parseWithoutVerifying } from "../core/chain/chain.js";
import { isDecision } from "../sdk/client/connection.js";
import type { RevocationPage } from "../service/state/revocation-pages.js";
import { asChain, parseObject, parsePairs } from "./inputs.js";
import { count, decisionWord, printable, verdictLines, type Outcome } from "./output.js";
import { call, type ServiceOptions } from "./service-link.js";

const PAGE_SIZE = 10_000;

const isRevocation = (answer: unknown): boolean =>
  isRecord(answer) && typeof answer.id === "string" && typeof answer.epoch === "number";
const isListing = (answer: unknown): boolean => isRecord(answer) && Array.isArray(answer.revocations);

interface ActOptions {
  scope?: string;
  resource?: string;
  as?: Action["as"];
  args?: string;
  context?: string[];
  audience?: string;
}

function requestOf(file: unknown, path: string, { scope, resource, as, args, context, audience }: ActOptions): object {
  if (isRecord(file)) {
    if ([scope, resource, as, args, context, audience].some((option) => option !== undefined))
      throw new InputError(`${path} is a whole request, so it takes none of the options for a chain`);
    return file;
  }
  const chain = asChain(file, path);
  if (scope === undefined) throw new InputError(`${path} is a chain, so give the action with --scope`);
  const action = { scope, resource, as, args: args === undefined ? undefined : parseObject("--args", args) };
  return {
    phase: "act",
    chain,
    audience: audience ?? parseWithoutVerifying(chain).last.holder,
    task: { context: parsePairs("--context", context), actions: [action] },
  } satisfies DecideRequest;
}

export async function decide(options: ServiceOptions & ActOptions, path: string): Promise<Outcome> {
  const decision = await call<Decision>(
    options,
    "decide",
    isDecision,
    "POST",
    "/v1/decide",
    requestOf(readJson(path), path, options),
  );
  const opens = decision.resolved?.flat() ?? [];
  return {
    yes: decision.allow,
    json: decision,
    lines: [
      `${decisionWord(decision)}  ${printable(decision.decision_id)}`,
      ...verdictLines(decision),
      ...opens.slice(0, 20).map((opened) => `  ${"open".padEnd(11)}  ${printable(opened)}`),
      ...(opens.length > 20 ? [`  and ${count(opens.length - 20, "more path")}; --json lists them all`] : []),
      ...(decision.budgets ?? []).map(
        ({ key, scope, hop, remaining }) =>
          `  ${"budget".padEnd(11)}  ${printable(scope ? `${key} on ${scope}` : key)} at hop ${hop} has ${remaining} left`,
      ),
    ],
  };
}

function revocationLine({ id, epoch, client, ...members }: Revocation): string {
  return printable(
    `${id}  ${isoTime(epoch)}  by ${client}  ${Object.entries(members)
      .map(([name, value]) => `${name}=${String(value)}`)
      .join(" ")}`,
  );
}

async function listRevocations(options: ServiceOptions): Promise<Outcome> {
  const pages: RevocationPage[] = [];
  do {
    const cursor = pages[0]?.next;
    const route = `/v1/revocations?limit=${PAGE_SIZE}${cursor === undefined ? "" : `&cursor=${encodeURIComponent(cursor)}`}`;
    pages.unshift(await call<RevocationPage>(options, "admin", isListing, "GET", route));
  } while (pages[0]?.next !== undefined);
  const revocations = pages.flatMap((page) => page.revocations);
  return {
    yes: true,
    json: { revocations, total: revocations.length },
    lines: [...revocations.map(revocationLine), `${count(revocations.length, "revocation")} in force.`],
  };
}

/** Every chain of one request has its root. */
async function rootOfDecision(options: ServiceOptions, id: string): Promise<RevocationRequest> {
  const { hops } = await call<ExplainedDecision>(
    options,
    "admin",
    isDecision,
    "GET",
    `/v1/decisions/${encodeURIComponent(id)}`,
  );
  if (!hops[0]) throw new InputError("the chain of that decision did not verify, so it names nothing to revoke");
  return { issuer: hops[0].iss, jti: hops[0].jti, exact: true };
}

export async function revoke(
  options: ServiceOptions & RevocationRequest & { allowReissue?: true; list?: true; lift?: string; decision?: string },
): Promise<Outcome> {
  const { issuer, grantee, principal, jti, key, scope, reason, allowReissue, exact, list, lift, decision } = options;
  if (list) return listRevocations(options);
  if (lift !== undefined) {
    await call(
      options,
      "admin",
      (answer) => answer === undefined,
      "DELETE",
      `/v1/revocations/${encodeURIComponent(lift)}`,
    );
    return { yes: true, json: { lifted: lift }, lines: [`Lifted ${printable(lift)}.`] };
  }
  const revocation = await call<Revocation>(options, "admin", isRevocation, "POST", "/v1/revocations", {
    issuer,
    grantee,
    principal,
    jti,
    key,
    scope,
    reason,
    allow_reissue: allowReissue,
    exact,
    ...(decision !== undefined && (await rootOfDecision(options, decision))),
  });
  return { yes: true, json: revocation, lines: [`Revoked: ${revocationLine(revocation)}`] };
}
