import type { Static, TObject } from "@sinclair/typebox";
import { anything, flag, list, mapOf, number, object, optional, orNull, raw, text, whole } from "../base/schema.js";

// The documents that Rego reads. `opa check` holds the rules to them, and the compiler holds the code that builds them.

const Strings = list(text());
const Context = mapOf(text());
const Scopes = mapOf(text(), { description: "Each scope with its form: literal, wildcard, file, network or opaque" });
const Args = mapOf(anything());
const boundMembers = {
  key: text(),
  type: text(),
  bound: anything(),
  order: optional(Strings),
  field: optional(text()),
  calls_to: optional(Scopes),
};
const Bounds = list(object(boundMembers));
const grantMembers = { scopes: Scopes, constraints: Bounds, expires_at: number() };

const Authority = object({ ...grantMembers, max_depth: number(), root_mins: Strings });

const Hop = object({
  index: whole(),
  profile: text(),
  token: object({
    del_depth: whole(),
    del_max_depth: optional(whole()),
    exp: number(),
    scopes: Scopes,
    constraints: Bounds,
    res_alg: optional(anything()),
    card_digest: optional(anything()),
    res_hash: optional(anything()),
    transcript_hash: optional(text({ description: "What res_hash must be" })),
  }),
  root: optional(object({ iss: text(), sub: text(), ctx: Context })),
  inherited: optional(Authority),
  parent: optional(object(grantMembers, { description: "The parent's own grant, given only after a hop has failed" })),
});

const Chain = object({
  profile: text(),
  length: whole(),
  sender: object({ id: text(), key: optional(text()) }),
  holder: object({ id: text(), key: optional(text()), signed_by: optional(text()), card_digest: optional(anything()) }),
  aud: orNull(Strings),
  pins: list(object({ hop: whole(), ctx: Context })),
  authority: Authority,
});

const Action = object({
  scope: text(),
  args: optional(Args),
  omitted: optional(Strings),
  form: text(),
  named: orNull(text()),
  reaches: Strings,
  via: optional(mapOf(Strings)),
  problem: orNull(text()),
});

const Narrow = orNull(object({ scopes: optional(Scopes), constraints: Bounds }));
const ProofFact = object({
  problem: optional(text()),
  key: optional(text()),
  issuer_key: optional(flag()),
  replayed: optional(flag()),
});

export const RevocationFact = object({
  hop: whole(),
  token: object({ iat: number(), scopes: optional(Scopes) }),
  entries: list(object({ id: text(), epoch: number(), allow_reissue: flag(), scope: optional(Scopes) })),
});

export const ListedAgentFact = object(
  { hop: whole(), id: text(), signed_by: text(), key_listed: flag() },
  { description: "A token to an agent that `agents` lists, and whether it is bound to one of that agent's keys" },
);

export const StatusFact = object({ hop: whole(), status: optional(whole()), problem: optional(text()) });
const CardView = object({ principal: orNull(text()), keys: orNull(Strings), interfaces: Strings });

const CardFact = object({
  digest: text(),
  signed: flag(),
  advertised: list(Scopes),
  served: CardView,
  signatures: list(object({ signer: text(), key: text(), federated: orNull(Strings), covered: CardView })),
  problem: optional(text()),
});

const CertificateFact = object({
  trusted: flag(),
  problem: optional(text()),
  host_match: text({ description: "exact, wildcard or none" }),
  principals: list(text(), { description: "Its URI SANs" }),
  federated: list(text(), { description: "The principals of the federations that it chains to" }),
});

export const TargetFact = object({
  url: orNull(text()),
  host: optional(text()),
  card: CardFact,
  certificate: optional(CertificateFact),
  attestation: optional(object({ principal: optional(text()), key: optional(text()), problem: optional(text()) })),
});

const BudgetFact = object({ ...boundMembers, hop: whole(), next_signed_by: optional(text()) });
const Balance = object(
  { hop: whole(), key: text(), type: text(), before: text(), asked: text(), after: text() },
  { description: "Exact decimals, as text" },
);

const Request = object({
  phase: text(),
  now: number(),
  client: text(),
  audience: text(),
  context: Context,
  chain: Chain,
  actions: list(Action),
  narrow: object({ client: Narrow, request: Narrow }),
  proof: orNull(ProofFact),
  caller: optional(
    object({ user: optional(text()), principal: text() }, { description: "Given if the chain came over the network" }),
  ),
  listed_agents: list(ListedAgentFact),
  revocations: list(RevocationFact),
  statuses: list(StatusFact),
  balances: list(Balance),
  target: orNull(TargetFact),
});

/** `hop` is for the entry point of that name, `budgets` for `charges`, `name` for `acts_for`, and the rest for `request`. */
export const GateInputSchema = object({ ...Request.properties, hop: Hop, budgets: list(BudgetFact), name: text() });

const Constraints = list(raw<{ key: string }>({ type: "object" }));
const LocalTime = object({
  hour: whole(),
  minute: whole(),
  weekday: text({ description: "Monday to Sunday" }),
  date: text({ description: "As in 2027-06-30" }),
});

const SiteInput = object({
  phase: text({ description: "send, receive or act" }),
  client: text({ description: "The id of the client that asks" }),
  audience: text(),
  task: object({
    id: optional(text()),
    context: optional(mapOf(text(), { description: "Only the caller's word; see pinned" })),
    actions: list(
      object({
        scope: text(),
        resource: optional(text()),
        as: optional(text({ description: "path, entry or pattern" })),
        args: optional(Args),
        omitted: optional(list(text(), { description: "The arguments that the tool gets and args leaves out" })),
        resolved: optional(Strings),
      }),
    ),
  }),
  resolved: list(Strings, {
    description: "For each action, the paths or hosts to open, and what opening them may touch",
  }),
  effective: object({ scopes: Strings, constraints: Constraints, expires_at: number() }),
  profile: text(),
  issuer: text({ description: "The root's iss" }),
  principal: text({ description: "The root's sub" }),
  pinned: mapOf(text(), { description: "The root's ctx" }),
  chain: list(
    object({
      iss: text(),
      client_id: text(),
      signed_by: text({ description: "issuer or holder" }),
      iat: number(),
      exp: number(),
    }),
  ),
  target: optional(
    object({ url: text(), host: optional(text()) }, { description: "Where a send goes, if it has a URL" }),
  ),
  now: number({ description: "Unix seconds" }),
  local_time: mapOf(LocalTime),
});

/** Naming the zones makes a rule that reads any other an error, not a rule that never fires. */
export function siteInputSchema(timeZones: readonly string[]): TObject {
  return object({
    ...SiteInput.properties,
    local_time: object(Object.fromEntries(["UTC", ...timeZones].map((zone) => [zone, LocalTime]))),
  });
}

export type ActionInput = Static<typeof Action>;
export type Authority = Static<typeof Authority>;
export type Balance = Static<typeof Balance>;
export type BudgetFact = Static<typeof BudgetFact>;
export type CardFact = Static<typeof CardFact>;
export type CardView = Static<typeof CardView>;
export type CertificateFact = Static<typeof CertificateFact>;
export type ChainInput = Static<typeof Chain>;
export type HopInput = Static<typeof Hop>;
export type ListedAgentFact = Static<typeof ListedAgentFact>;
export type LocalTime = Static<typeof LocalTime>;
export type ProofFact = Static<typeof ProofFact>;
export type RequestInput = Static<typeof Request>;
export type RevocationFact = Static<typeof RevocationFact>;
export type SiteInput = Static<typeof SiteInput>;
export type StatusFact = Static<typeof StatusFact>;
export type TargetFact = Static<typeof TargetFact>;
