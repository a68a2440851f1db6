import { isIP } from "node:net";
import { withCallArguments } from "../api/calls.js";
import type { Effective } from "../api/types.js";
import type { Chain } from "../chain/chain.js";
import type { ChainMemory } from "../chain/memory.js";
import type { Facts, Question } from "../facts/question.js";
import type { Resolution } from "../facts/resolution.js";
import type { SiteInput } from "./input.js";
import type { LocalClock } from "./local-clock.js";

/** The parts of a value that are read: all of it, or some parts of some members. */
export type Reads = true | { [key: string]: Reads };

/** Stands for every member of an object or array. A member that really has this name is read as all of them. */
export const ANY_KEY = "*";

export function readsAt(reads: Reads, name: string): Reads | undefined {
  return reads === true || (name !== ANY_KEY && Object.hasOwn(reads, ANY_KEY)) || reads[name];
}

/** What a site rule's input is made from. */
export interface SiteFacts {
  chain: Chain;
  question: Question;
  facts: Facts;
  effective: Effective;
  marks: string[];
  clock: LocalClock;
  actsFor: (client: string, name: string) => boolean;
}

function resolvedOf({ facts }: SiteFacts): string[][] {
  return facts.opens.map((opens, index) => opens.concat(facts.resolutions[index]?.aliases ?? []));
}

function resourcesOf(names: string[], { form, kinds, port }: Resolution): SiteInput["resources"][number] {
  return names.map((name, index) => {
    if (form === "file") return { path: name, kind: kinds?.[index] ?? "unknown" };
    const address = name.replace(/^\[|\]$/g, "");
    return { host: name, port, address: isIP(address) ? address : undefined };
  });
}

const readsProven = (ofChain: Reads): boolean => readsAt(readsAt(ofChain, ANY_KEY) ?? {}, "proven") !== undefined;

function hopsOf(
  { chain: { tokens }, question: { phase, client }, facts, actsFor }: SiteFacts,
  reads: Reads,
): SiteInput["chain"] {
  const isProvenRead = readsProven(reads);
  // Whoever asks is the sender in `send`, and otherwise the last holder.
  const asker = tokens.length - (phase === "send" ? 2 : 1);
  return tokens.map(({ iss, holder, holderKey, header, iat, exp }, hop) => ({
    iss,
    client_id: holder,
    key: holderKey ?? null,
    proven:
      header.signedBy === "issuer" ||
      facts.listed_agents?.some((listed) => listed.hop === hop && listed.key_listed) === true ||
      (hop === asker && isProvenRead && actsFor(client, holder)),
    signed_by: header.signedBy,
    iat,
    exp,
  }));
}

const MEMBERS: { [Name in keyof SiteInput]-?: (from: SiteFacts, reads: Reads) => SiteInput[Name] } = {
  phase: ({ question }) => question.phase,
  client: ({ question }) => question.client,
  audience: ({ question }) => question.audience,
  task: ({ question }) => withCallArguments(question.task),
  resolved: resolvedOf,
  resources: (from) =>
    resolvedOf(from).map((names, index) => resourcesOf(names, from.facts.resolutions[index] as Resolution)),
  effective: ({ effective }) => effective,
  profile: ({ chain }) => chain.profile,
  issuer: ({ chain }) => chain.root.iss,
  principal: ({ chain }) => chain.root.sub,
  principal_claims: ({ chain }) => chain.root.principalClaims ?? {},
  pinned: ({ chain }) => chain.root.ctx ?? {},
  chain: hopsOf,
  target: ({ facts: { target } }) => (target?.url ? { url: target.url, host: target.host } : undefined),
  marks: ({ marks }) => marks,
  // With a fraction, a rule that uses `%` on it would pass its tests and fail in the service.
  now: ({ facts }) => Math.floor(facts.now),
  local_time: ({ facts, clock }) => clock.at(facts.now),
};

/** These come from the tokens alone, so they are the same for each request of a chain. */
const SIGNED_MEMBERS = ["profile", "issuer", "principal", "principal_claims", "pinned"];

/** Compiles `reads` into a function that keeps only those parts of a value. */
function selector(reads: Reads): (value: unknown) => unknown {
  if (reads === true) return (value) => value;
  const ofAny = Object.hasOwn(reads, ANY_KEY) ? selector(reads[ANY_KEY] as Reads) : undefined;
  const named = Object.keys(reads)
    .filter((name) => name !== ANY_KEY)
    .map((name) => [name, selector(reads[name] as Reads)] as const);
  return (value) => {
    if (typeof value !== "object" || value === null || (ofAny && named.length > 0)) return value;
    if (Array.isArray(value)) return ofAny ? value.map(ofAny) : [];
    if (ofAny) return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, ofAny(member)]));
    const kept: Record<string, unknown> = {};
    for (const [name, select] of named) {
      if (name === "__proto__") return value;
      if (Object.hasOwn(value, name)) kept[name] = select((value as Record<string, unknown>)[name]);
    }
    return kept;
  };
}

/** Returns a function that makes as much of the input as `reads` needs, as JSON. */
export function siteInputMaker(reads: Reads, memory: ChainMemory): (from: SiteFacts) => string {
  const parts = Object.entries(MEMBERS).flatMap(([name, make]) => {
    const needed = readsAt(reads, name);
    if (!needed) return [];
    const isSigned = SIGNED_MEMBERS.includes(name) || (name === "chain" && !readsProven(needed));
    return [{ name, make, needed, select: selector(needed), isSigned }];
  });
  const membersOf = (from: SiteFacts, signed: boolean): string => {
    const input: Record<string, unknown> = {};
    for (const { name, make, needed, select, isSigned } of parts)
      if (isSigned === signed) input[name] = select(make(from, needed));
    return JSON.stringify(input).slice(1, -1);
  };
  return (from) => {
    const signed = memory.derive(from.chain.last, "site input", parts, () => membersOf(from, true));
    const rest = membersOf(from, false);
    return `{${signed}${signed && rest && ","}${rest}}`;
  };
}
