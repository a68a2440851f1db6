// Rego's values in JavaScript. opa-wasm hands its host plain JSON, which rounds large numbers and has no sets.

import Big from "big.js";

/** A built-in cannot answer for these arguments. */
export class BuiltinFailure extends Error {
  override name = "BuiltinFailure";
}

/** A result that goes back to Rego as it is written. */
export class JsonText {
  constructor(readonly text: string) {}
}

export class RegoNumber extends JsonText {}

export class RegoSet {
  readonly members: Value[] = [];
}

export class RegoObject {
  readonly entries: [key: Value, value: Value][] = [];
}

export type Value = null | boolean | string | RegoNumber | Value[] | RegoSet | RegoObject;

/** What `walk` visits, parents first. A key and a scalar are JSON. */
type Node = [depth: number, type: string, key: string, scalar: string];

/** An argument as `_pack` in the generated Rego writes it. */
export type Packed = string | { number: string } | Node[];

export function unpack(packed: Packed): Value {
  if (typeof packed === "string") return packed;
  if (!Array.isArray(packed)) return new RegoNumber(packed.number);
  const ancestors: Value[] = [];
  for (const [depth, type, key, scalar] of packed) {
    const value = emptyCollection(type) ?? scalarOf(scalar);
    const parent = ancestors[depth - 1];
    if (Array.isArray(parent)) parent.push(value);
    else if (parent instanceof RegoSet) parent.members.push(value);
    else if (parent instanceof RegoObject) parent.entries.push([scalarOf(key), value]);
    ancestors[depth] = value;
  }
  return ancestors[0] as Value;
}

function emptyCollection(type: string): Value | undefined {
  if (type === "array") return [];
  if (type === "set") return new RegoSet();
  return type === "object" ? new RegoObject() : undefined;
}

function scalarOf(json: string): Value {
  if (/^[[{]/.test(json)) throw new BuiltinFailure("an object has a collection for a key");
  return /^[-\d]/.test(json) ? new RegoNumber(json) : (JSON.parse(json) as Value);
}

/** In the order in which Rego sorts them. */
const TYPES = ["null", "boolean", "number", "string", "array", "object", "set"] as const;

function typeOf(value: Value): (typeof TYPES)[number] {
  if (value === null) return "null";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "string") return "string";
  if (value instanceof RegoNumber) return "number";
  if (Array.isArray(value)) return "array";
  return value instanceof RegoSet ? "set" : "object";
}

export const wrongType = (value: Value, wanted: string): BuiltinFailure =>
  new BuiltinFailure(`it needs ${wanted}, and got a value of type ${typeOf(value)}`);

export function asString(value: Value): string {
  if (typeof value !== "string") throw wrongType(value, "a string");
  return value;
}

export function asNumber(value: Value): RegoNumber {
  if (!(value instanceof RegoNumber)) throw wrongType(value, "a number");
  return value;
}

export function asInteger(value: Value): number {
  const { text } = asNumber(value);
  if (!/^-?\d+$/.test(text)) throw new BuiltinFailure(`it needs a whole number, and got ${text}`);
  return Number(text);
}

/** The members of an array, or of a set in Rego's order. */
export function asMembers(value: Value): Value[] {
  if (value instanceof RegoSet) return value.members.toSorted(compare);
  if (!Array.isArray(value)) throw wrongType(value, "an array or a set");
  return value;
}

export const sortedEntries = ({ entries }: RegoObject): [Value, Value][] =>
  entries.toSorted(([a], [b]) => compare(a, b));

export const compareText = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

function compare(a: Value, b: Value): number {
  if (typeOf(a) !== typeOf(b)) return TYPES.indexOf(typeOf(a)) - TYPES.indexOf(typeOf(b));
  if (typeof a === "string") return compareText(a, b as string);
  if (a instanceof RegoNumber) return new Big(a.text).cmp((b as RegoNumber).text);
  if (a === null || typeof a === "boolean") return Number(a) - Number(b);
  const left = partsOf(a);
  const right = partsOf(b);
  for (const [index, part] of left.slice(0, right.length).entries()) {
    const order = compare(part, right[index] as Value);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

function partsOf(collection: Value): Value[] {
  return collection instanceof RegoObject ? sortedEntries(collection).flat() : asMembers(collection);
}
