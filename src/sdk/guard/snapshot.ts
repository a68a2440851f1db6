import { types } from "node:util";
import { InputError } from "../../core/base/errors.js";
import { formatPath, type Path } from "../../core/base/schema-errors.js";

/** Less than the service takes, which counts from the top of a request. A cycle ends here too. */
const MAX_DEPTH = 56;

/** A value as it was at one moment, twice: neither changes with the original, or with the other. */
export interface Snapshot {
  /** For the tool. It holds nothing that `json` does not show. */
  copy: unknown;
  /** For the service. */
  json: unknown;
}

const both = (value: unknown): Snapshot => ({ copy: value, json: value });
const copies = (parts: Snapshot[]): unknown[] => parts.map(({ copy }) => copy);
const jsons = (parts: Snapshot[]): unknown[] => parts.map(({ json }) => json ?? null);

/** JSON alone would show a Set as `{}` and Infinity as `null`, and a rule would not see what the tool gets. */
export function snapshotOf(value: unknown, path: Path): Snapshot {
  if (typeof value === "number" && !Number.isFinite(value))
    throw new InputError(`${formatPath(path)} is ${value}; give a finite number`);
  if (typeof value === "bigint")
    return { copy: value, json: Number.isSafeInteger(Number(value)) ? Number(value) : String(value) };
  if (typeof value === "function" || typeof value === "symbol") return both(undefined);
  if (typeof value !== "object" || value === null) return both(value);
  if (path.length > MAX_DEPTH)
    throw new InputError(`${formatPath(path.slice(0, 2))} holds itself, or is nested more than ${MAX_DEPTH} deep`);

  const ofEach = (items: Iterable<unknown>): Snapshot[] =>
    Array.from(items, (item, index) => snapshotOf(item, [...path, index]));
  if (Array.isArray(value) || types.isSet(value) || types.isMap(value)) {
    const parts = ofEach(value);
    return { copy: collectionLike(value, copies(parts)), json: jsons(parts) };
  }
  return builtInSnapshot(value, path) ?? objectSnapshot(value, path);
}

function collectionLike(original: object, items: unknown[]): unknown {
  if (types.isMap(original)) return new Map(items as [unknown, unknown][]);
  return types.isSet(original) ? new Set(items) : items;
}

function builtInSnapshot(value: object, path: Path): Snapshot | undefined {
  if (types.isDate(value)) {
    if (Number.isNaN(value.getTime())) throw new InputError(`${formatPath(path)} is not a valid date`);
    return { copy: new Date(value.getTime()), json: value.toISOString() };
  }
  if (value instanceof URL) return { copy: new URL(value.href), json: value.href };
  if (!types.isUint8Array(value)) return undefined;
  const bytes = Buffer.from(value);
  return { copy: Buffer.isBuffer(value) ? bytes : new Uint8Array(bytes), json: bytes.toString("base64") };
}

/** An instance of any other class becomes its JSON, since its private state can be neither copied nor judged. */
function objectSnapshot(value: { toJSON?: unknown }, path: Path): Snapshot {
  const shown: unknown = typeof value.toJSON === "function" ? (value.toJSON as () => unknown)() : value;
  if (shown !== value) return snapshotOf(shown, [...path, "toJSON()"]);
  const members = Object.entries(value).map(([name, member]) => [name, snapshotOf(member, [...path, name])] as const);
  return {
    copy: Object.fromEntries(members.map(([name, { copy }]) => [name, copy])),
    json: Object.fromEntries(members.map(([name, { json }]) => [name, json])),
  };
}
