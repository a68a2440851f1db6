import type { Static } from "@sinclair/typebox";
import { anything, flag, list, mapOf, number, object, optional, orNull, text, whole } from "../base/schema.js";

// What the fact-finders give the judge, as schemas: Rego is checked against them too.

export const Strings = list(text());
export const Scopes = mapOf(text(), {
  description: "Each scope with its form: literal, wildcard, file, network or opaque",
});
export const boundMembers = {
  key: text(),
  type: text(),
  bound: anything(),
  order: optional(Strings),
  target: optional(
    object({
      scope: optional(Scopes),
      field: optional(text()),
      at: optional(text()),
      steps: optional(list(anything())),
    }),
  ),
  calls_to: optional(Scopes),
};

export const ProofFact = object({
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

export const approvalMembers = {
  live: list(object({ id: text(), status: text(), rules: Strings, answered_by: optional(text()) }), {
    description: "The unexpired, unused approvals of this very call",
  }),
  pending_under_root: whole(),
  showable: flag({ description: "The whole call is small enough to keep for an approver" }),
};
export const ApprovalFact = object(approvalMembers);

export const BudgetFact = object({
  ...boundMembers,
  hop: whole(),
  next_signed_by: optional(text()),
  measure: text({ description: "The same for budgets that are charged the same amounts" }),
});

export type ApprovalFact = Static<typeof ApprovalFact>;
export type BudgetFact = Static<typeof BudgetFact>;
export type CardFact = Static<typeof CardFact>;
export type CardView = Static<typeof CardView>;
export type CertificateFact = Static<typeof CertificateFact>;
export type ListedAgentFact = Static<typeof ListedAgentFact>;
export type ProofFact = Static<typeof ProofFact>;
export type RevocationFact = Static<typeof RevocationFact>;
export type StatusFact = Static<typeof StatusFact>;
export type TargetFact = Static<typeof TargetFact>;
