import type { Card, Verdict } from "../core/api/types.js";
import { InputError, messageOf } from "../core/base/errors.js";
import { now } from "../core/base/time.js";
import { CARD_PATH } from "../core/card/protocol.js";
import { interfacesOf } from "../core/card/view.js";
import type { TargetFact } from "../core/facts/schemas.js";
import type { KeyLogger } from "../core/keys/key-source.js";
import type { Bundle } from "../core/policy/bundle.js";
import { ENDPOINT_CODES } from "../core/policy/gates.js";
import { Policy } from "../core/policy/policy.js";
import { fetchCard } from "../sdk/transport/fetch-card.js";
import { createDialer, type Dialer } from "../sdk/transport/pinned-connection.js";
import type { Config } from "../service/config/schema.js";
import { EndpointInspector } from "../service/endpoint/inspector.js";
import { judgeCase, settingsForCases, type Case } from "../service/rules/cases.js";

const MAX_INTERFACES = 8;

export interface EndpointReport {
  url: string;
  /** Whom a token for this endpoint must be granted to. */
  principal: string;
  accepted: boolean;
  checks: { code: string; status: "pass" | "fail" | "waived" | "not_checked"; message?: string }[];
}

export interface CardReport {
  accepted: boolean;
  card_url: string;
  digest: string;
  endpoints: EndpointReport[];
}

export interface CardInquiry {
  /** The agent's base URL, or its card's. */
  url: string;
  /** Whom the operator expects there. Otherwise the card's own word is taken. */
  principal: string | undefined;
  config: Config;
  bundle: Bundle;
  logger: KeyLogger;
}

/** Does what a sender would before a hand-over, for each interface of an agent's card, and asks the endpoint gate. */
export async function checkCard(inquiry: CardInquiry): Promise<CardReport> {
  const given = URL.parse(inquiry.url);
  if (!given) throw new InputError(`${inquiry.url} is not a URL; write it as https://agent.example`);
  const cardUrl = given.pathname.endsWith(".json") ? given : new URL(given.href.replace(/\/?$/, CARD_PATH));
  const dial = createDialer();
  const { card } = await fetchCard(cardUrl, dial);
  const urls = [...new Set(interfacesOf(card))].filter((url) => /^https?:/.test(url));
  if (urls.length > MAX_INTERFACES)
    throw new InputError(`the card at ${cardUrl.href} has more than ${MAX_INTERFACES} interfaces, too many to check`);
  if (urls.length === 0)
    throw new InputError(
      `the card at ${cardUrl.href} has no http or https interface; it needs supportedInterfaces, or url in A2A 0.3`,
    );
  const inspector = await EndpointInspector.open(inquiry.config, inquiry.logger);
  const facts = await Promise.all(urls.map((url) => inspect(url, card, dial, inspector)));
  inspector.close();
  const endpoints = await Promise.all(
    facts.map(({ target, unreachable }) => judgeEndpoint(target, unreachable, inquiry)),
  );
  return {
    accepted: endpoints.every(({ accepted }) => accepted),
    card_url: cardUrl.href,
    digest: facts[0]?.target.card.digest ?? "",
    endpoints,
  };
}

async function inspect(
  url: string,
  card: Card,
  dial: Dialer,
  inspector: EndpointInspector,
): Promise<{ target: TargetFact; unreachable?: string }> {
  try {
    const connection = await dial(new URL(url));
    const attestation = await connection.attestation(new URL(url)).catch(() => undefined);
    connection.close();
    const unreachable =
      connection.certificates.length === 0
        ? "The endpoint has no TLS; only a local agent at one of local_hosts may do without"
        : undefined;
    return {
      target: await inspector.inspect(
        { card, url, certificates: connection.certificates, attestation },
        "intersect-v1",
      ),
      unreachable,
    };
  } catch (error) {
    return {
      target: await inspector.inspect({ card, url }, "intersect-v1"),
      unreachable: `The endpoint cannot be reached: ${messageOf(error)}`,
    };
  }
}

async function judgeEndpoint(
  target: TargetFact,
  unreachable: string | undefined,
  { principal: expected, config, bundle }: CardInquiry,
): Promise<EndpointReport> {
  const url = target.url ?? "";
  const [signature] = target.card.signatures;
  const view = signature?.covered ?? target.card.served;
  const excepted = config.endpoint_exceptions.find((exception) => URL.parse(exception.url)?.href === url)?.principal;
  const principal = expected ?? view.principal ?? signature?.signer ?? excepted ?? url;
  const grant = {
    to: principal,
    scopes: [],
    claims: view.keys?.[0] === undefined ? {} : { cnf: { jkt: view.keys[0] } },
  };
  const example: Case = {
    name: url,
    phase: "send",
    at: String(now()),
    client: "card check",
    issuer: "card check",
    principal,
    grants: [grant],
    task: { actions: [] },
    target,
    expect: [],
  };
  const judge = (overrides: Partial<Config>): Promise<Verdict> => {
    return judgeCase(
      new Policy(
        { ...bundle, site: undefined },
        settingsForCases({ config: { local_agents: [], ...overrides }, cases: [example] }, config),
      ),
      example,
    );
  };
  // An answer hides what was waived while anything else fails, so the gate is asked with the exceptions and without.
  const [strict, actual] = await Promise.all([judge({ endpoint_exceptions: [] }), judge({})]);
  const checks = ENDPOINT_CODES.map((code): EndpointReport["checks"][number] => {
    const reason = strict.reasons.find((candidate) => candidate.code === code);
    if (reason)
      return {
        code,
        status: actual.reasons.some((candidate) => candidate.code === code) ? "fail" : "waived",
        message: (code === "target_missing" && unreachable) || reason.message,
      };
    const moot =
      unreachable !== undefined ||
      (code === "card_signature_invalid" && !target.card.signed) ||
      (code === "card_signer_mismatch" && !signature);
    return { code, status: moot ? "not_checked" : "pass" };
  });
  return { url, principal, accepted: actual.gates.endpoint === "pass" || actual.gates.endpoint === "waived", checks };
}
