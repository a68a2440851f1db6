import type { Narrow, Profile } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";
import { isBudget, parseConstraints, requireKnownTypes, type Bound } from "./constraint.js";
import { parseScopes, selectorFormOf, type ScopeSet } from "./scope.js";

export interface ParsedNarrow {
  scopes?: ScopeSet;
  constraints: Bound[];
}

/** `profile` is that of the chain to narrow. Whether a narrowing is valid does not depend on it. */
export function parseNarrow(narrow: Narrow, profile: Profile): ParsedNarrow {
  const constraints = parseConstraints(narrow.constraints, "intersect-v1");
  requireKnownTypes(constraints);
  const budget = constraints.find(isBudget);
  if (budget) throw new InputError(`${quote(budget.key)} is a budget (${budget.type}), which only a token can carry`);
  return { scopes: narrow.scopes && parseScopes(narrow.scopes, profile, selectorFormOf), constraints };
}
