import { A2AError, JsonRpcUnsupportedOperationError, RestUnsupportedOperationError } from "@a2a-js/sdk/errors";
import { isRecord } from "../../core/base/json.js";
import { DecisionUnavailable, refusalFor, type Refusal } from "../client/errors.js";

export const ATTENU_URI = "https://attenu.io/a2a/delegation-chain/v1";
/** No code in JSON-RPC's own range means "forbidden", and A2A has taken the server range. */
const REFUSED = -31403;
/** A client knows an outage by these words, since the A2A SDK drops a system error's metadata. */
const OUTAGE = "No decision could be had (DecisionUnavailable)";
/** The service could not read what the message carried, and never will. */
const REJECTED_REQUEST = [400, 413];

export type Binding = "jsonRpc" | "rest";

/** A2A's system error, on which a client may try again: -32603 in JSON-RPC, and 503 in REST. */
export function systemError(message: string, metadata?: Record<string, string>): Error {
  return Object.assign(new A2AError({ message, metadata }), { transport: "rest", statusCode: 503 });
}

/** The sender learns the codes and not the messages, which may speak of the receiver's files and rules. */
export function toWireError(refusal: Refusal, binding: Binding): Error {
  const { name, codes, decisionId } = refusal;
  if (refusal instanceof DecisionUnavailable) {
    if (!REJECTED_REQUEST.includes(refusal.status ?? 0))
      return systemError(`${OUTAGE}; try again shortly`, { fault: name, codes: codes.join(",") });
    return toWireError(refusalFor("AttestationInvalid", refusal.message, { codes: ["malformed"] }), binding);
  }
  const message = `The task is refused (${name}): ${codes.join(", ")}`;
  const metadata = {
    ...(decisionId !== undefined && { decision_id: decisionId }),
    fault: name,
    codes: codes.join(","),
  };
  // A2A 0.3 has `data` where 1.0 has `metadata`.
  return binding === "rest"
    ? new RestUnsupportedOperationError({ message, metadata, statusCode: 403 })
    : new JsonRpcUnsupportedOperationError({ message, metadata, data: metadata, envelopeCode: REFUSED });
}

/** Turns another agent's refusal back into its type. Any other error is returned as it is. */
export function fromWireError(error: unknown): unknown {
  const { statusCode, envelopeCode, metadata, data, message } = isRecord(error) ? error : {};
  if (String(message).includes(OUTAGE)) return new DecisionUnavailable(`The receiver says: ${OUTAGE}`, 503, error);
  const detail: unknown = Array.isArray(data) ? data[0] : data;
  const members = metadata ?? (isRecord(detail) ? (detail.metadata ?? detail) : undefined);
  if ((statusCode !== 403 && envelopeCode !== REFUSED) || !isRecord(members) || typeof members.fault !== "string")
    return error;
  const decisionId = typeof members.decision_id === "string" ? members.decision_id : undefined;
  return refusalFor(members.fault, String(message), {
    decisionId,
    codes: String(members.codes).split(","),
    cause: error,
  });
}
