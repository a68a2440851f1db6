import { JsonRpcUnsupportedOperationError, RestUnsupportedOperationError } from "@a2a-js/sdk/errors";
import { isRecord } from "../../core/base/json.js";
import { refusalFor, type Refusal } from "../client/errors.js";

export const ATTENU_URI = "https://attenu.io/a2a/delegation-chain/v1";
/** No code in JSON-RPC's own range means "forbidden", and A2A has taken the server range. */
const REFUSED = -31403;

export type Binding = "jsonRpc" | "rest";

/** The sender learns the codes and not the messages, which may speak of the receiver's files and rules. */
export function toWireError({ name, codes, decisionId }: Refusal, binding: Binding): Error {
  const message = `The task is refused (${name}): ${codes.join(", ")}`;
  const metadata = {
    ...(decisionId !== undefined && { decision_id: decisionId }),
    fault: name,
    codes: codes.join(","),
  };
  return binding === "rest"
    ? new RestUnsupportedOperationError({ message, metadata, statusCode: 403 })
    : new JsonRpcUnsupportedOperationError({ message, metadata, envelopeCode: REFUSED });
}

/** Turns another agent's refusal back into its type. Any other error is returned as it is. */
export function fromWireError(error: unknown): unknown {
  const { statusCode, envelopeCode, metadata, data, message } = isRecord(error) ? error : {};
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
