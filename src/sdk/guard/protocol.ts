import type { Task } from "../../core/api/types.js";

/** Carries the sender's proof on the calls that have no message. */
export const PROOF_HEADER = "hopgate-proof";
/** Where revision 1 of the extension has that proof. A caller's own OAuth proof may be there too. */
export const DPOP_HEADER = "dpop";
/** In that proof, the principal of the task that the call is made in. */
export const PRINCIPAL_CLAIM = "a2a_principal";

/** What a message carries under `metadata["urn:hopgate:agent:v1"]`. */
export interface Envelope {
  v: 1;
  chain: string[];
  task: Task;
  proof?: string;
}

/** Every JSON-RPC call has the same URL, so a proof also names the call, as the client's Transport does, and its task. */
export function callClaims(method: string, params: object): { a2a_call: string; a2a_task: string } {
  const { taskId, id } = params as { taskId?: string; id?: string };
  return { a2a_call: method, a2a_task: taskId ?? id ?? "" };
}

/** A receiver's answer to a renewal. `unknown` may come from a replica that does not run the task. */
export type RenewalOutcome = "renewed" | "ended" | "unknown";

/** A task can be renewed this long after its token has expired, so that it outlasts a short outage. */
export const RENEWAL_GRACE_S = 60;
