import type { Constraint, Profile } from "../api/types.js";
import { InputError, quote } from "../base/errors.js";
import { isRecord, isStringArray } from "../base/json.js";
import { actionForm, formOf, type ScopeSet } from "./scope.js";

/** A constraint as the policy reads it. What each type admits is in policies/lib/constraints.rego. */
export interface Bound {
  key: string;
  type: string;
  bound: unknown;
  order?: string[];
  /** The argument to read, where the key does not name it. */
  field?: string;
  /** The scope of a budget on `max_calls[SCOPE]`. */
  calls_to?: ScopeSet;
}

const MAX_CONSTRAINTS = 64;
const MAX_MEMBERS = 1000;

type Shape = [description: string, test: (bound: unknown) => boolean];
const NUMBER: Shape = ["a number", (bound) => typeof bound === "number"];
const STRING: Shape = ["a string", (bound) => typeof bound === "string"];
const LIST: Shape = [
  `an array of at most ${MAX_MEMBERS} strings, numbers or booleans`,
  (bound) =>
    Array.isArray(bound) &&
    bound.length <= MAX_MEMBERS &&
    bound.every((member) => member === null || typeof member !== "object"),
];
const SHAPES = new Map(
  Object.entries({
    max: NUMBER,
    min: NUMBER,
    max_lifetime: NUMBER,
    max_subtree: NUMBER,
    one_of: LIST,
    not_one_of: LIST,
    prefix: STRING,
    rank: STRING,
  }),
);

export function isBudget({ type }: Bound): boolean {
  return type === "max_lifetime" || type === "max_subtree";
}

export function isKnown({ type }: Bound): boolean {
  return SHAPES.has(type);
}

/** What identifies a constraint within a grant. */
export function slotOf({ key, type }: Bound): string {
  return `${key.length}:${key}${type}`;
}

/** `given`, and each of `inherited` that it does not replace. */
export function withInherited(given: readonly Bound[], inherited: readonly Bound[]): Bound[] {
  const slots = new Set(given.map(slotOf));
  return [...given, ...inherited.filter((bound) => !slots.has(slotOf(bound)))];
}

export function parseConstraints(
  constraints: unknown,
  profile: Profile,
  parse: typeof parseConstraint = parseConstraint,
): Bound[] {
  if (constraints === undefined) return [];
  if (!Array.isArray(constraints) || constraints.length > MAX_CONSTRAINTS)
    throw new InputError(`constraints must be an array of at most ${MAX_CONSTRAINTS}`);
  const slots = new Set<string>();
  return constraints.map((constraint: unknown) => {
    if (!isRecord(constraint) || typeof constraint.key !== "string")
      throw new InputError("a constraint must be an object with a string key");
    const bound = parse(constraint as Constraint, profile);
    if (slots.has(slotOf(bound)))
      throw new InputError(`the constraint ${quote(bound.key)} is given twice with ${quote(bound.type)}`);
    slots.add(slotOf(bound));
    return bound;
  });
}

export function parseConstraint(constraint: Constraint, profile: Profile): Bound {
  const { key, order } = constraint;
  const [type, extra] = Object.keys(constraint).filter(
    (name) => name !== "key" && !(name === "order" && "rank" in constraint),
  );
  if (type === undefined || extra !== undefined)
    throw new InputError(`the constraint ${quote(key)} must have one bound and no other member`);
  const bound: Bound = { key, type, bound: constraint[type] };
  const [shape, fits] = SHAPES.get(type) ?? [];
  if (fits && !fits(bound.bound)) throw new InputError(`the ${type} of the constraint ${quote(key)} must be ${shape}`);
  if (type === "rank") {
    const valid =
      isStringArray(order) &&
      order.length >= 2 &&
      order.length <= MAX_MEMBERS &&
      new Set(order).size === order.length &&
      order.includes(bound.bound as string);
    if (!valid)
      throw new InputError(
        `the constraint ${quote(key)} needs an order of two or more distinct strings that has its rank`,
      );
    bound.order = order;
  }
  if (isBudget(bound) && key.startsWith("max_calls[")) bound.calls_to = countedScope(key, profile);
  return bound;
}

function countedScope(key: string, profile: Profile): ScopeSet {
  const scope = key.endsWith("]") ? key.slice("max_calls[".length, -1) : "";
  // `max_calls[fs:read]` counts that action on any resource.
  const form =
    ["file", "network"].includes(actionForm(scope)) && !scope.includes("*") ? "opaque" : formOf(scope, profile);
  if (!form) throw new InputError(`${quote(key)} does not name a valid scope, so it would count nothing`);
  return { [scope]: form };
}

export function toConstraint({ key, type, bound, order, field }: Bound): Constraint {
  const constraint: Constraint = { key, [type]: bound };
  if (order) constraint.order = order;
  if (field !== undefined) constraint.field = field;
  return constraint;
}
