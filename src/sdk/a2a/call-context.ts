import { STATE_HEADERS_KEY, type ServerCallContext } from "@a2a-js/sdk/server";
import type { IncomingCall } from "../guard/admission.js";
import { DPOP_HEADER, PROOF_HEADER } from "../guard/protocol.js";

export const userOf = ({ user }: ServerCallContext): string | undefined =>
  user?.isAuthenticated ? user.userName : undefined;

export const headersOf = ({ state }: ServerCallContext): Record<string, unknown> =>
  (state.get(STATE_HEADERS_KEY) as Record<string, unknown> | undefined) ?? {};

export function callOf(method: string, params: object, context: ServerCallContext): IncomingCall {
  const { [PROOF_HEADER]: proof, [DPOP_HEADER]: dpop, authorization } = headersOf(context);
  return { method, params, proof, dpop, user: userOf(context), authorization };
}
