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

const noteOf = (text: string): string => `${CUT_PREFIX}${Buffer.byteLength(text)}:${sha256(text)}]`;

function measure(part: Part): { part: Part; json: string; bytes: number } {
  const json = JSON.stringify(part.value) ?? "";
  return { part, json, bytes: Buffer.byteLength(json) };
}

/** Replaces the largest parts of a record until its JSON has `limit` bytes at most. Each member keeps its type. */
export function fitRecord(whole: string, limit: number): string {
  const record = JSON.parse(whole) as DecisionRecord;
  let fitted = whole;
  for (const partsOf of [singleValues, wholeMembers, wholeLists]) {
    let excess = Buffer.byteLength(fitted) - limit;
    const parts = partsOf(record).map(measure);
    for (const { part, json, bytes } of parts.sort((a, b) => b.bytes - a.bytes)) {
      if (excess <= 0 || bytes <= MIN_CUT_BYTES) break;
      part.replace(noteOf(typeof part.value === "string" ? part.value : json));
      excess -= bytes - MIN_CUT_BYTES;
    }
    fitted = JSON.stringify(record);
  }
  return fitted;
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
