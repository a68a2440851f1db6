import type { Constraint, Profile } from "../api/types.js";
import { InputError, quote, withSubject } from "../base/errors.js";
import { isRecord, isStringArray } from "../base/json.js";
import { suggestion } from "../base/schema-errors.js";
import { parsePointer } from "./pointer.js";
import { PROFILES } from "./profile.js";
import { actionForm, formOf, type ScopeSet } from "./scope.js";

/** A constraint as the policy reads it. What each type admits is in policies/lib/constraints.rego. */
export interface Bound {
  key: string;
  type: string;
  bound: unknown;
  order?: string[];
  /** Absent if it binds every action, and its key names its argument. */
  target?: BoundTarget;
  /** The scope of a budget on `max_calls[SCOPE]`. */
  calls_to?: ScopeSet;
}

/** What a bound applies to. A child must keep it as it is. */
export interface BoundTarget {
  /** The one scope whose actions it binds. */
  scope?: ScopeSet;
  /** The argument to read, where the key does not name it. */
  field?: string;
  /** A pointer to the values to read, and the same in steps. */
  at?: string;
  steps?: (string | number)[];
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
const DOMAINS: Shape = [
  `an array of at most ${MAX_MEMBERS} domains such as "acme.example", in ASCII and with no @ or *`,
  (bound) =>
    isStringArray(bound) && bound.length <= MAX_MEMBERS && bound.every((domain) => /^[\w-]+(\.[\w-]+)*$/.test(domain)),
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
    email_domain: DOMAINS,
  }),
);

export function isBudget({ type }: Bound): boolean {
  return type === "max_lifetime" || type === "max_subtree";
}

function isKnown({ type }: Bound): boolean {
  return SHAPES.has(type);
}

export function scopeOf({ target }: { target?: { scope?: object } }): string | undefined {
  return target?.scope && Object.keys(target.scope)[0];
}

/** What identifies a constraint within a grant. Stores name a budget's total by it. */
export function slotOf(bound: Bound): string {
  const scope = scopeOf(bound);
  return `${bound.key.length}:${bound.key}${bound.type}${scope === undefined ? "" : ` ${scope}`}`;
}

export function requireKnownTypes(bounds: readonly Bound[]): void {
  const unknown = bounds.find((bound) => !isKnown(bound));
  if (!unknown) return;
  const { key, type } = unknown;
  throw new InputError(
    `the constraint ${quote(key)} has the unknown type ${quote(type)}${suggestion(type, [...SHAPES.keys()])}`,
  );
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
      throw new InputError(
        `the constraint ${quote(bound.key)} is given twice with ${quote(bound.type)}; give one of them another key`,
      );
    slots.add(slotOf(bound));
    return bound;
  });
}

export function parseConstraint(constraint: Constraint, profile: Profile): Bound {
  const { key, order } = constraint;
  const [type, extra] = Object.keys(constraint).filter(
    (name) => name !== "key" && name !== "scope" && name !== "at" && !(name === "order" && "rank" in constraint),
  );
  if (type === undefined || extra !== undefined)
    throw new InputError(`the constraint ${quote(key)} must have one bound, and no other member but scope and at`);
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
  if (type === "email_domain") bound.bound = (bound.bound as string[]).map((domain) => domain.toLowerCase());
  if (constraint.scope !== undefined || constraint.at !== undefined) bound.target = parseTarget(constraint, profile);
  if ((bound.target || type === "email_domain") && !PROFILES[profile].extendsConstraints)
    throw new InputError(`the constraint ${quote(key)} has scope, at or email_domain, which ${profile} does not have`);
  if (isBudget(bound) && key.startsWith("max_calls[") && constraint.at === undefined)
    bound.calls_to = countedScope(key, profile);
  return bound;
}

function parseTarget({ key, scope, at }: Constraint, profile: Profile): BoundTarget {
  const target: BoundTarget = {};
  if (scope !== undefined) {
    target.scope = typeof scope === "string" ? selectedActions(scope, profile) : undefined;
    if (!target.scope)
      throw new InputError(
        `the scope of the constraint ${quote(key)} must be one scope as a grant has it, such as "pay.*" or "fs:write:/data"`,
      );
  }
  if (at !== undefined) {
    target.steps = withSubject(`the at of the constraint ${quote(key)}`, () => parsePointer(at));
    target.at = at as string;
  }
  return target;
}

/** `fs:read` by itself is that action on any resource. */
function selectedActions(scope: string, profile: Profile): ScopeSet | undefined {
  const form =
    ["file", "network"].includes(actionForm(scope)) && !scope.includes("*") ? "opaque" : formOf(scope, profile);
  return form && { [scope]: form };
}

function countedScope(key: string, profile: Profile): ScopeSet {
  const scopes = selectedActions(key.endsWith("]") ? key.slice("max_calls[".length, -1) : "", profile);
  if (!scopes) throw new InputError(`${quote(key)} does not name a valid scope, so it would count nothing`);
  return scopes;
}

export function toConstraint(parsed: Bound): Constraint {
  const { key, type, bound, order, target } = parsed;
  const constraint: Constraint = { key, [type]: bound };
  if (order) constraint.order = order;
  if (target?.scope) constraint.scope = scopeOf(parsed);
  if (target?.field !== undefined) constraint.field = target.field;
  if (target?.at !== undefined) constraint.at = target.at;
  return constraint;
}
