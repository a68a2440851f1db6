import type { Card } from "../api/types.js";
import { isRecord } from "../base/json.js";
import { jcs } from "../keys/jcs.js";

// Signers of Agent Cards disagree on what they sign. Each form here is what one of them does.

/** The fields that A2A's schema marks REQUIRED and that can be empty, by the member that holds them. */
const REQUIRED_FIELDS = new Map(
  Object.entries({
    card: "name description version supportedInterfaces capabilities defaultInputModes defaultOutputModes skills",
    provider: "url organization",
    supportedInterfaces: "url protocolBinding protocolVersion",
    skills: "id name description tags",
    authorizationCode: "scopes",
    clientCredentials: "scopes",
    deviceCode: "scopes",
  }).map(([holder, names]) => [holder, names.split(" ")]),
);

const isEmpty = (value: unknown): boolean =>
  value === undefined ||
  value === null ||
  value === "" ||
  (typeof value === "object" && Object.keys(value).length === 0);

function withoutEmptyValues(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmptyValues).filter((item) => !isEmpty(item));
  if (!isRecord(value)) return value;
  const members = Object.entries(value).map(([name, member]) => [name, withoutEmptyValues(member)] as const);
  return Object.fromEntries(members.filter(([, member]) => !isEmpty(member)));
}

/** `known` is `served` as protobuf writes it, which leaves out a required field that is empty. */
function withRequiredFields(known: unknown, served: unknown, holder: string): unknown {
  if (Array.isArray(known) && Array.isArray(served))
    return known.map((item, index) => withRequiredFields(item, served[index], holder));
  if (!isRecord(known) || !isRecord(served)) return known;
  const emptied = (REQUIRED_FIELDS.get(holder) ?? []).filter((name) => served[name] !== null && isEmpty(served[name]));
  return Object.fromEntries([
    ...emptied.map((name) => [name, served[name]]),
    ...Object.entries(known).map(([name, member]) => [name, withRequiredFields(member, served[name], name)]),
  ]);
}

/** Python's `json.dumps` escapes all that is not printable ASCII. */
const asPythonWrites = (json: string): string =>
  json.replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Protobuf holds every number of an extension's `params` as a float, which Python writes as `2.0`. */
const withFloats = (json: string): string =>
  json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*/g, (token) => (/^-?\d{1,16}$/.test(token) ? `${token}.0` : token));

/**
 * The forms of A2A 1.0, none of which has unknown fields: the SDKs', with no empty values, and that of the specification's
 * section 8.4.1. The SDK is a pinned dependency under its own name, so these do not change with an agent's version of it.
 */
async function currentForms(card: Card): Promise<string[]> {
  const { AgentCard, canonicalizeAgentCard } = await import("a2a-card-form");
  try {
    const pruned = canonicalizeAgentCard(card as never);
    const known = AgentCard.toJSON(AgentCard.fromJSON(card));
    return [pruned, asPythonWrites(withFloats(pruned)), jcs(withRequiredFields(known, card, "card") as Card)];
  } catch {
    return [];
  }
}

/** The Python SDK 0.3 leaves out empty values, and members that have their default. */
function legacyPythonForm({ protocolVersion, preferredTransport, securitySchemes, ...card }: Card): string {
  const schemes = Object.entries(isRecord(securitySchemes) ? securitySchemes : {});
  const covered = {
    ...card,
    supportedInterfaces: undefined,
    protocolVersion: protocolVersion === "0.3.0" ? undefined : protocolVersion,
    preferredTransport: preferredTransport === "JSONRPC" ? undefined : preferredTransport,
    securitySchemes: Object.fromEntries(
      schemes.map(([name, scheme]) => [name, isRecord(scheme) ? { ...scheme, type: undefined } : scheme]),
    ),
  };
  return asPythonWrites(jcs(withoutEmptyValues(covered) as Card));
}

/** What a signature may be over: the card as served, then each other form that differs, the most used first. */
export async function signedForms(signed: Card, asCurrent: Card = signed): Promise<string[]> {
  const card: Card = { ...signed, signatures: undefined };
  const legacy = typeof card.url === "string" ? [legacyPythonForm(card)] : [];
  return [...new Set([jcs(card), ...legacy, ...(await currentForms({ ...asCurrent, signatures: undefined }))])];
}
