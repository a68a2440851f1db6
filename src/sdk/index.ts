export { Hopgate, type HopgateOptions } from "./hopgate.js";
export { delegate, issue, prove, type DelegateOptions, type IssueOptions, type Recipient } from "./mint.js";
export { generateKey, publicKey } from "../keys/signing-key.js";
export {
  AttestationInvalid,
  DecisionUnavailable,
  DelegationAuthorityError,
  DelegationRefused,
  DelegationUnprovable,
  Refusal,
} from "./errors.js";
export type { GuardedTask } from "./task.js";
export type { Denial, ToolSpec } from "./tool.js";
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
} from "../api/types.js";
