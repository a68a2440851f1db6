import type { Constraint } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";
import { parseConstraint, parseConstraints, type Bound } from "../grant/constraint.js";
import { audienceOf, claim, isName, NAME, type Claims, type Grantee } from "./claims.js";

const TAGGED_TYPES = new Map(
  Object.entries({ allow: "one_of", deny: "not_one_of", prefix: "prefix", max_calls: "max_lifetime" }),
);
const EGRESS_ORDER = ["none", "internal", "any"];

/** Puts a token of the draft's first revision into the form that the later ones have. */
export function translateAdc01(claims: Claims, grant: Claims): Grantee {
  return {
    holder: claim(claims, "sub", isName, NAME),
    holderKey: undefined,
    aud: claims.aud === undefined || claims.aud === null ? null : audienceOf(claims.aud),
    constraints: parseConstraints(grant.constraints, "adc-01", translateConstraint),
  };
}

function translateConstraint({ type: tag, field, applies_to: counted, ...members }: Constraint): Bound {
  const { key } = members;
  const refusal = (cause: string): InputError => new InputError(`the constraint ${quote(key)} ${cause}`);
  if (key === "egress" && "rank" in members) members.order ??= EGRESS_ORDER;
  if (/^max_calls($|\[)/.test(key) && "max" in members && !("max_lifetime" in members)) {
    members.max_lifetime = members.max;
    delete members.max;
  }
  const bound = parseConstraint(members, "adc-01");
  if (tag !== undefined && TAGGED_TYPES.get(tag as string) !== bound.type)
    throw refusal(`has a type, ${quote(tag)}, that does not fit its bound`);
  if (counted !== undefined && (typeof counted !== "string" || key !== `max_calls[${counted}]`))
    throw refusal("has an applies_to that is not the scope in its key");
  if (field === undefined || field === null) return bound;
  if (typeof field !== "string" || !["one_of", "not_one_of", "prefix"].includes(bound.type))
    throw refusal("has a field, which must be a string on a list or a prefix");
  return field === key && !key.startsWith("max_") ? bound : { ...bound, target: { field } };
}
