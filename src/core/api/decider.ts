import type {
  Approval,
  CallDecision,
  CallRequest,
  DecideRequest,
  Decision,
  IssuedRoot,
  TokenExchange,
  UsableRequest,
  UsableScopes,
} from "./types.js";

/**
 * What the SDK asks of the service, as one client of it, over HTTP or in the same process. A denial is an answer; a
 * method rejects when there is none, with the error's HTTP `status` if it has one.
 */
export interface Decider {
  decide(request: DecideRequest, traceparent?: string): Promise<Decision>;
  checkCall(request: CallRequest): Promise<CallDecision>;
  /** The positions of the actions that an enforcer may read directories for. */
  preflight(request: DecideRequest): Promise<readonly number[]>;
  usable(request: UsableRequest): Promise<UsableScopes>;
  /** The approval, once it is no longer pending or after `waitSeconds`. */
  approval(id: string, waitSeconds: number): Promise<Approval>;
  exchange(request: TokenExchange): Promise<IssuedRoot>;
  close(): Promise<void>;
}
