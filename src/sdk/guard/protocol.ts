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
