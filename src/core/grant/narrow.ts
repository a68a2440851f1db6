import type { Narrow, Profile } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";
import { isBudget, isKnown, parseConstraints, type Bound } from "./constraint.js";
import { parseScopes, selectorFormOf, type ScopeSet } from "./scope.js";

export interface ParsedNarrow {
  scopes?: ScopeSet;
  constraints: Bound[];
}

/** `profile` is that of the chain to narrow. Whether a narrowing is valid does not depend on it. */
export function parseNarrow(narrow: Narrow, profile: Profile): ParsedNarrow {
  const constraints = parseConstraints(narrow.constraints, profile);
  for (const bound of constraints) {
    if (isBudget(bound))
      throw new InputError(`${quote(bound.key)} is a budget (${bound.type}), which only a token can carry`);
    if (!isKnown(bound))
      throw new InputError(`the constraint ${quote(bound.key)} has the unknown type ${quote(bound.type)}`);
  }
  return { scopes: narrow.scopes && parseScopes(narrow.scopes, profile, selectorFormOf), constraints };
}
