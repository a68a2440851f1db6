import { sha256 } from "../../core/base/encoding.js";
import type { DecisionRecord } from "./format.js";

export const MAX_RECORD_BYTES = 64 << 10;
export const CUT_PREFIX = "[cut:";

/** Replacing less would save nothing. */
const MIN_CUT_BYTES = 160;
const OPTIONAL_MEMBERS = [
  "facts",
  "narrow",
  "effective",
  "budgets",
  "limits",
  "marks",
  "needs_approval",
  "waived",
  "warnings",
] as const;

/** A part of a record, and how to put a note of its size and digest in its place. */
interface Part {
  value: unknown;
  replace(note: string): void;
}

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
    const parts = partsOf(record).map((part) => ({ part, bytes: bytesOf(part.value) }));
    for (const { part, bytes } of parts.sort((a, b) => b.bytes - a.bytes)) {
      if (excess <= 0 || bytes <= MIN_CUT_BYTES) break;
      part.replace(noteOf(part.value));
      excess -= bytes - MIN_CUT_BYTES;
    }
  }
  return JSON.stringify(record);
}

/** The member `name` of `owner`. `standIn` gives the note the member's type. */
function partOf(owner: object, name: string | number, standIn: (note: string) => unknown): Part {
  const members = owner as Record<string, unknown>;
  return {
    value: members[name],
    replace(note) {
      members[name] = standIn(note);
    },
  };
}

const asText = (note: string): string => note;
const asList = (note: string): string[] => [note];
const asObject = (note: string): object => ({ [note]: note });

function membersOf(owner: object = {}, names: readonly string[] = Object.keys(owner)): Part[] {
  return names.map((name) => partOf(owner, name, asText));
}

function listsOf(lists: string[][] = []): Part[] {
  return lists.map((_, index) => partOf(lists, index, asList));
}

function singleValues(record: DecisionRecord): Part[] {
  const { task } = record;
  return [
    ...membersOf(record, ["audience", "principal", "target_url"]),
    ...membersOf(record.agents),
    ...membersOf(record.caller, ["user"]),
    ...membersOf(task, ["id"]),
    ...membersOf(task.context),
    ...task.actions.flatMap((action): Part[] => [
      ...membersOf(action, ["scope", "resource"]),
      ...membersOf(action.args),
      partOf(action, "resolved", asList),
      partOf(action, "omitted", asList),
    ]),
    ...listsOf(record.resolved),
    ...listsOf(record.facts?.opens),
    ...record.reasons.flatMap((reason) => membersOf(reason, ["code", "message"])),
    ...OPTIONAL_MEMBERS.map((name): Part => {
      // What a denial would have opened is cut by itself, so that the other facts can stay.
      const value = name === "facts" ? record.facts && { ...record.facts, opens: undefined } : record[name];
      return {
        value,
        replace(note) {
          record.cut = { ...record.cut, [name]: note };
          delete record[name];
        },
      };
    }),
  ];
}

function wholeMembers({ task }: DecisionRecord): Part[] {
  return [partOf(task, "context", asObject), ...task.actions.map((action) => partOf(action, "args", asObject))];
}

function wholeLists(record: DecisionRecord): Part[] {
  return [partOf(record.task, "actions", (note) => [{ scope: note }]), partOf(record, "resolved", (note) => [[note]])];
}
