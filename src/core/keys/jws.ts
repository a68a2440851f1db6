import { decodeProtectedHeader } from "jose/decode/protected_header";
import { decodeJwt } from "jose/jwt/decode";
import { InputError, withSubject } from "../base/errors.js";
import { findJsonFault, JSON_FAULTS } from "../base/json.js";

/** What a signature check needs of a compact JWS. */
export interface Jws {
  readonly alg: string;
  readonly signingInput: string;
  readonly signature: string;
}

export interface DecodedJws extends Jws {
  readonly header: Record<string, unknown>;
}

export interface DecodedJwt extends DecodedJws {
  readonly claims: Record<string, unknown>;
}

function checked(name: string, decode: () => Record<string, unknown>): Record<string, unknown> {
  const value = withSubject(`its ${name} cannot be read`, decode);
  const fault = findJsonFault(value, false);
  if (fault) throw new InputError(`its ${name} ${JSON_FAULTS[fault]}`);
  return value;
}

/** Verifies nothing. For a JWS that need not be canonical, unlike the tokens of a chain. */
export function decodeJws(compact: string): DecodedJws {
  const header = checked("header", () => decodeProtectedHeader(compact));
  if (typeof header.alg !== "string" || "crit" in header) throw new InputError("its header must have alg and no crit");
  const end = compact.lastIndexOf(".");
  return { header, alg: header.alg, signingInput: compact.slice(0, end), signature: compact.slice(end + 1) };
}

/** A `typ` is a media type: its case does not count, and `application/` may be left out (RFC 7515, section 4.1.9). */
export function isType(typ: unknown, expected: string): boolean {
  return typeof typ === "string" && [expected, `application/${expected}`].includes(typ.toLowerCase());
}

/** The same as `decodeJws`, for a JWT that must have the given `typ`, so that one kind of signed statement cannot pass for another. */
export function decodeTypedJwt(compact: string, typ: string): DecodedJwt {
  const jws = decodeJws(compact);
  if (!isType(jws.header.typ, typ)) throw new InputError(`its typ must be ${typ}`);
  return { ...jws, claims: checked("payload", () => decodeJwt(compact)) };
}
