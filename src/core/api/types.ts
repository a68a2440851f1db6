import type { components } from "./generated.js";

type Schemas = components["schemas"];

export type Action = Schemas["Action"];
export type Approval = Schemas["Approval"];
export type ApprovalAnswer = Schemas["ApprovalAnswer"];
export type ApprovalRule = Schemas["ApprovalRule"];
export type Budget = Schemas["Budget"];
export type CallDecision = Schemas["CallDecision"];
export type Caller = Schemas["Caller"];
export type CallRequest = Schemas["CallRequest"];
export type Card = Schemas["Card"];
export type Constraint = Schemas["Constraint"];
export type Context = Schemas["Context"];
export type DecideRequest = Schemas["DecideRequest"];
export type Decision = Schemas["Decision"];
export type Effective = Schemas["Effective"];
export type ExplainedDecision = Schemas["ExplainedDecision"];
export type Fault = Schemas["Fault"];
export type Gate = Schemas["Gate"];
export type GateStatus = Schemas["GateStatus"];
export type Hop = Schemas["Hop"];
export type IssuedRoot = Schemas["IssuedRoot"];
export type Jwk = Schemas["Jwk"];
export type Limit = Schemas["Limit"];
export type LoggedDecision = Schemas["LoggedDecision"];
export type Narrow = Schemas["Narrow"];
export type Overview = Schemas["Overview"];
export type Phase = Schemas["Phase"];
export type PolicyStatus = Schemas["PolicyStatus"];
export type PrepareRequest = Schemas["PrepareRequest"];
export type Problem = Schemas["Problem"];
export type Profile = Schemas["Profile"];
export type Proof = Schemas["Proof"];
export type Reason = Schemas["Reason"];
export type Revocation = Schemas["Revocation"];
export type RevocationRequest = Schemas["RevocationRequest"];
export type Target = Schemas["Target"];
export type Task = Schemas["Task"];
export type TokenExchange = Schemas["TokenExchange"];
export type UsableRequest = Schemas["UsableRequest"];
export type UsableScopes = Schemas["UsableScopes"];
export type Waiver = Schemas["Waiver"];
export type Warning = Schemas["Warning"];

/** What the policy concluded: a decision before the log gives it an id. */
export type Verdict = Omit<Decision, "decision_id">;
