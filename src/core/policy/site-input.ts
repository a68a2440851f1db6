import { isIP } from "node:net";
import type { Effective } from "../api/types.js";
import type { Chain } from "../chain/chain.js";
import type { Facts, Question } from "../facts/question.js";
import type { Resolution } from "../facts/resolution.js";
import type { SiteInput } from "./input.js";
import type { LocalClock } from "./local-clock.js";

/** What a site rule's input is made from. */
export interface SiteFacts {
  chain: Chain;
  question: Question;
  facts: Facts;
  effective: Effective;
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

function hopsOf({ chain: { tokens }, question: { phase, client }, facts, actsFor }: SiteFacts): SiteInput["chain"] {
  // Whoever asks is the sender in `send`, and otherwise the last holder.
  const asker = tokens.length - (phase === "send" ? 2 : 1);
  return tokens.map(({ iss, holder, holderKey, header, iat, exp }, hop) => ({
    iss,
    client_id: holder,
    key: holderKey ?? null,
    proven:
      header.signedBy === "issuer" ||
      facts.listed_agents?.some((listed) => listed.hop === hop && listed.key_listed) === true ||
      (hop === asker && actsFor(client, holder)),
    signed_by: header.signedBy,
    iat,
    exp,
  }));
}

const MEMBERS: { [Name in keyof SiteInput]-?: (from: SiteFacts) => SiteInput[Name] } = {
  phase: ({ question }) => question.phase,
  client: ({ question }) => question.client,
  audience: ({ question }) => question.audience,
  task: ({ question }) => question.task,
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
  now: ({ facts }) => facts.now,
  local_time: ({ facts, clock }) => clock.at(facts.now),
};

export function siteInput(names: readonly string[], from: SiteFacts): Partial<SiteInput> {
  const input: Record<string, unknown> = {};
  for (const name of names) input[name] = MEMBERS[name as keyof SiteInput](from);
  return input;
}
