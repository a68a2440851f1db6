import { A2AError, fromJsonRpcErrorResponse, toJsonRpcError } from "@a2a-js/sdk/errors";

const COMPACT_JWS = /\beyJ[\w-]+\.[\w-]+\.[\w-]+/g;

/**
 * The error that a far end answered with, for a caller who may use the other binding. Undefined if it gave no answer.
 * A server may quote the request that it could not read, and the tokens in it.
 */
export function answeredError(thrown: unknown): Error | undefined {
  const error = [thrown, (thrown as Error | undefined)?.cause].find((one) => one instanceof A2AError);
  if (!error) return undefined;
  const { code, message } = toJsonRpcError(error);
  return fromJsonRpcErrorResponse({
    jsonrpc: "2.0",
    id: null,
    error: { code, message: message.replace(COMPACT_JWS, "…") },
  });
}
