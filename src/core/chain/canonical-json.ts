import { isUtf8 } from "node:buffer";
import { fromBase64url } from "../base/encoding.js";
import { findJsonFault, isRecord, JSON_FAULTS } from "../base/json.js";
import { jcs } from "../keys/jcs.js";
import { TokenFault } from "./fault.js";

/** The closing quote is optional so that an unterminated string costs one pass. */
const STRINGS = /"[^"\\]*(?:\\[^][^"\\]*)*"?/g;

/** Reads a token's header or payload, which must be exactly its RFC 8785 bytes, so that every reader sees the same claims. */
export function parseCanonical(segment: string, part: "header" | "payload"): Record<string, unknown> {
  const bytes = fromBase64url(segment);
  if (!bytes || !isUtf8(bytes)) throw new TokenFault("malformed", `its ${part} is not UTF-8 in unpadded base64url`);
  const text = bytes.toString();
  const value = parseJson(text, part);
  if (!isRecord(value)) throw new TokenFault("malformed", `its ${part} is not a JSON object`);
  const fault = findJsonFault(value, true);
  if (fault) throw new TokenFault(fault === "non_finite" ? fault : "malformed", `its ${part} ${JSON_FAULTS[fault]}`);
  const canonical = jcs(value);
  if (canonical === text) return value;
  if (countMembers(text) > countMembers(canonical))
    throw new TokenFault("duplicate_member", `its ${part} repeats a member name`);
  throw new TokenFault("non_canonical", `its ${part} is not in canonical form; serialise it with JCS (RFC 8785)`);
}

function parseJson(text: string, part: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (/[:,[]\s*-?(NaN|Infinity)\b/.test(text.replace(STRINGS, '""')))
      throw new TokenFault("non_finite", `its ${part} has NaN or Infinity`);
    throw new TokenFault("malformed", `its ${part} is not JSON`);
  }
}

function countMembers(json: string): number {
  return json.replace(STRINGS, "").split(":").length;
}
