import type { Context } from "../api/types.js";
import { InputError, withSubject } from "../base/errors.js";
import { isRecord, isStringArray } from "../base/json.js";
import type { Bound } from "../grant/constraint.js";
import { toPresentedKey } from "../keys/verifying-key.js";

// Reads single claims, and says what is wrong with one.

export type Claims = Record<string, unknown>;

export const NAME = "a non-empty string";
export const TIME = "a number of seconds since 1970";
export const isName = (value: unknown): value is string => typeof value === "string" && value !== "";
export const isNumber = (value: unknown): value is number => typeof value === "number";
export const isCount = (value: unknown): value is number => Number.isInteger(value) && (value as number) >= 0;
export const isPositive = (value: unknown): value is number => isCount(value) && value > 0;
export const isContext = (value: unknown): value is Context => isRecord(value) && isStringArray(Object.values(value));
export const isSmallObject = (value: unknown): value is Claims =>
  isRecord(value) && Buffer.byteLength(JSON.stringify(value)) <= 4096;

export function claim<T>(claims: Claims, name: string, fits: (value: unknown) => value is T, shape: string): T {
  const value = claims[name];
  if (!fits(value)) throw new InputError(`its ${name} must be ${shape}`);
  return value;
}

export function audienceOf(aud: unknown): string[] {
  if (typeof aud === "string") return [aud];
  if (isStringArray(aud) && aud.length > 0) return aud;
  throw new InputError("its aud must be a string or a non-empty array of strings");
}

export function grantOf({ authorization_details: details }: Claims): Claims {
  const grant: unknown = Array.isArray(details) && details.length === 1 ? details[0] : undefined;
  if (
    isRecord(grant) &&
    grant.type === "agent_delegation" &&
    Object.keys(grant).every((name) => name === "type" || name === "scopes" || name === "constraints")
  )
    return grant;
  throw new InputError(
    'its authorization_details must be one grant with type "agent_delegation", scopes, constraints and no other member',
  );
}

export function confirmedKey(cnf: unknown): string | undefined {
  const { jkt, jwk, "x5t#S256": certificate } = isRecord(cnf) ? cnf : {};
  const key = jwk === undefined ? jkt : withSubject("its cnf.jwk", () => toPresentedKey(jwk)).thumbprint;
  if (isName(key) && (jkt ?? key) === key) return key;
  if (key === undefined && isName(certificate)) return undefined;
  throw new InputError("its cnf must name one key, by jkt, jwk or x5t#S256");
}

/** Whom a token is granted to, and within which bounds: the part that profiles write differently. */
export interface Grantee {
  readonly holder: string;
  /** The thumbprint of the holder's key, if the token is bound to one. */
  readonly holderKey: string | undefined;
  readonly aud: string[] | null;
  readonly constraints: Bound[];
}
