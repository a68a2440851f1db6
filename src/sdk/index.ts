export { Hopgate, type HopgateOptions } from "./hopgate.js";
export { delegate, issue, prove, type DelegateOptions, type IssueOptions, type Recipient } from "./mint/mint.js";
export { generateKey, publicKey } from "../core/keys/signing-key.js";
export {
  AttestationInvalid,
  DecisionUnavailable,
  DelegationAuthorityError,
  DelegationRefused,
  DelegationUnprovable,
  Refusal,
} from "./client/errors.js";
export type { GuardedTask } from "./client/task.js";
export type { Denial } from "./guard/denial.js";
export type { ResourceSpec, ResourceUse, ToolSpec } from "./guard/tool-spec.js";
export type { RunningTask } from "./tools/running-task.js";
export type { Guarded } from "./tools/types.js";
export type {
  Action,
  Card,
  Constraint,
  DecideRequest,
  Decision,
  Effective,
  Jwk,
  Narrow,
  Proof,
  Reason,
  Task,
} from "../core/api/types.js";
