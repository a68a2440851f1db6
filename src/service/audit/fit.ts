import { sha256 } from "../../core/base/encoding.js";
import type { DecisionRecord } from "./format.js";

export const MAX_RECORD_BYTES = 64 << 10;
export const CUT_PREFIX = "[cut:";

/** Replacing less would save nothing. */
const MIN_CUT_BYTES = 160;
const OPTIONAL_MEMBERS = ["facts", "narrow", "effective", "budgets", "waived"] as const;

/** A part of a record, and how to put a note of its size and digest in its place. */
type Part = [value: unknown, replace: (note: string) => void];

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? "");

function noteOf(value: unknown): string {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return `${CUT_PREFIX}${Buffer.byteLength(text)}:${sha256(text)}]`;
}

/** Replaces the largest parts of a record until its JSON has `limit` bytes at most. Each member keeps its type. */
export function fitRecord(json: string, limit: number): string {
  const record = JSON.parse(json) as DecisionRecord;
  for (const partsOf of [singleValues, wholeMembers, wholeLists]) {
    let excess = bytesOf(record) - limit;
    const parts = partsOf(record).map(([value, replace]) => ({ value, replace, bytes: bytesOf(value) }));
    for (const { value, replace, bytes } of parts.sort((a, b) => b.bytes - a.bytes)) {
      if (excess <= 0 || bytes <= MIN_CUT_BYTES) break;
      replace(noteOf(value));
      excess -= bytes - MIN_CUT_BYTES;
    }
  }
  return JSON.stringify(record);
}

function membersOf<T extends object>(
  owner: T | undefined,
  names: readonly string[] = Object.keys(owner ?? {}),
): Part[] {
  const members = (owner ?? {}) as Record<string, unknown>;
  return names.map((name) => [members[name], (note) => (members[name] = note)]);
}

function listsOf(lists: string[][] = []): Part[] {
  return lists.map((list, index) => [list, (note) => (lists[index] = [note])]);
}

function singleValues(record: DecisionRecord): Part[] {
  const { task } = record;
  return [
    ...membersOf(record, ["audience", "principal"]),
    ...membersOf(record.agents),
    ...membersOf(record.caller, ["user"]),
    ...membersOf(task, ["id"]),
    ...membersOf(task.context),
    ...task.actions.flatMap((action): Part[] => [
      ...membersOf(action, ["scope", "resource"]),
      ...membersOf(action.args),
      [action.resolved, (note) => (action.resolved = [note])],
      [action.omitted, (note) => (action.omitted = [note])],
    ]),
    ...listsOf(record.resolved),
    ...listsOf(record.facts?.opens),
    ...record.reasons.flatMap((reason) => membersOf(reason, ["code", "message"])),
    ...OPTIONAL_MEMBERS.map((name): Part => {
      // What a denial would have opened is cut by itself, so that the other facts can stay.
      const value = name === "facts" ? record.facts && { ...record.facts, opens: undefined } : record[name];
      return [
        value,
        (note) => {
          record.cut = { ...record.cut, [name]: note };
          delete record[name];
        },
      ];
    }),
  ];
}

function wholeMembers({ task }: DecisionRecord): Part[] {
  return [
    [task.context, (note) => (task.context = { [note]: note })],
    ...task.actions.map((action): Part => [action.args, (note) => (action.args = { [note]: note })]),
  ];
}

function wholeLists(record: DecisionRecord): Part[] {
  return [
    [record.task.actions, (note) => (record.task.actions = [{ scope: note }])],
    [record.resolved, (note) => (record.resolved = [[note]])],
  ];
}
