import type { Static, TObject } from "@sinclair/typebox";
import { anything, flag, list, mapOf, number, object, optional, orNull, raw, text, whole } from "../base/schema.js";
import {
  approvalMembers,
  boundMembers,
  BudgetFact,
  ListedAgentFact,
  ProofFact,
  RevocationFact,
  Scopes,
  StatusFact,
  Strings,
  TargetFact,
} from "../facts/schemas.js";

// The documents that Rego reads. `opa check` holds the rules to them, and the compiler holds the code that builds them.

const Context = mapOf(text());
const Args = mapOf(anything());
const Bounds = list(object(boundMembers));
const grantMembers = { scopes: Scopes, constraints: Bounds, expires_at: number() };

const Grant = object({ scopes: Scopes, constraints: Bounds });
const Authority = object({ ...grantMembers, max_depth: number(), root_mins: Bounds });

const Hop = object({
  index: whole(),
  signs_derivation: flag(),
  implies_delegation: flag(),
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
  bearer: flag({ description: "It is bound to no key" }),
  pins_card: optional(flag({ description: "Given with a target" })),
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
  parts: optional(whole({ description: "How many actions, from this one on, are one call. One unless given" })),
  same_call: optional(
    flag({ description: "It is a further part of the call before it, whose first action has the args" }),
  ),
  as_address: optional(flag({ description: "A grant of every host does not cover it" })),
  form: text(),
  named: orNull(text()),
  reaches: Strings,
  via: optional(mapOf(Strings)),
  problem: orNull(text()),
});

const Narrow = orNull(object({ scopes: optional(Scopes), constraints: Bounds }));
const Balance = object(
  { hop: whole(), key: text(), type: text(), scope: optional(text()), before: text(), asked: text(), after: text() },
  { description: "Exact decimals, as text" },
);

const LimitBalance = object({
  code: text(),
  per: text(),
  message: optional(text()),
  amounts: list(object({ action: optional(whole()), amount: anything() })),
  before: text(),
  asked: text(),
  after: text(),
});

const Request = object({
  phase: text(),
  now: number(),
  client: text(),
  audience: text(),
  context: Context,
  chain: Chain,
  actions: list(Action),
  /** The last token's own, given if an action is `as_address`. */
  holder_scopes: optional(Scopes),
  narrow: object({ client: Narrow, request: Narrow }),
  proof: orNull(ProofFact),
  caller: optional(
    object(
      {
        user: optional(text()),
        principal: text(),
        logged_in: flag({ description: "The receiver got this root for the caller's own token" }),
      },
      { description: "Given if the chain came over the network" },
    ),
  ),
  listed_agents: list(ListedAgentFact),
  revocations: list(RevocationFact),
  statuses: list(StatusFact),
  balances: list(Balance),
  target: orNull(TargetFact),
});

/** `hop` is for the entry point of that name, `budgets` for `charges`, `limits` for `within_limits`, `approval` for `approved`, `name` for `acts_for`, that and `patterns` for `matches_any`, `grant` and `limit` for `excess`, and the rest for `request`. */
export const GateInputSchema = object({
  ...Request.properties,
  hop: Hop,
  budgets: list(BudgetFact),
  limits: list(LimitBalance),
  approval: object({ ...approvalMembers, rules: Strings, messages: Strings }),
  patterns: Strings,
  name: text(),
  grant: Grant,
  limit: Grant,
});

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
        as: optional(text({ description: "path, entry, pattern or address" })),
        args: optional(Args),
        omitted: optional(list(text(), { description: "The arguments that the tool gets and args leaves out" })),
        resolved: optional(Strings),
        same_call: optional(flag({ description: "It is part of the same tool call as the action before it" })),
      }),
    ),
  }),
  resolved: list(Strings, {
    description: "For each action, the paths or hosts to open, and what opening them may touch",
  }),
  resources: list(
    list(
      object({
        path: optional(text()),
        kind: optional(text({ description: "file, directory, missing, or unknown where an enforcer resolved it" })),
        host: optional(text()),
        port: optional(whole()),
        address: optional(text({ description: "If the host is an IP address: as net.cidr_contains takes it" })),
      }),
    ),
    { description: "What each of resolved is" },
  ),
  effective: object({ scopes: Strings, constraints: Constraints, expires_at: number() }),
  profile: text(),
  issuer: text({ description: "The root's iss" }),
  principal: text({ description: "The root's sub" }),
  principal_claims: mapOf(anything(), { description: "The root's claim of that name" }),
  pinned: mapOf(text(), { description: "The root's ctx" }),
  chain: list(
    object({
      iss: text(),
      client_id: text(),
      key: orNull(text({ description: "The thumbprint that the token is bound to" })),
      proven: flag({ description: "Its client_id is more than its signer's word" }),
      signed_by: text({ description: "issuer or holder" }),
      iat: number(),
      exp: number(),
    }),
  ),
  target: optional(
    object({ url: text(), host: optional(text()) }, { description: "Where a send goes, if it has a URL" }),
  ),
  marks: list(text(), { description: "Those of the chain's root, with those that this request would set" }),
  now: whole({ description: "Unix seconds, rounded down" }),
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
export type ChainInput = Static<typeof Chain>;
export type HopInput = Static<typeof Hop>;
export type LimitBalance = Static<typeof LimitBalance>;
export type LocalTime = Static<typeof LocalTime>;
export type RequestInput = Static<typeof Request>;
export type SiteInput = Static<typeof SiteInput>;
