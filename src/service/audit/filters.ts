import { InputError, quote, withSubject } from "../../core/base/errors.js";
import { parseTime } from "../../core/base/time.js";
import type { DecisionRecord } from "./format.js";
import { linesOf, type Block } from "./lines.js";
import { parseRecord } from "./read.js";
import type { Filters } from "./reader.js";
import type { DecisionSummary } from "./recent-decisions.js";

/** In the year 5138. As milliseconds it is in 1973. */
const LATEST_TIME_S = 1e11;

export interface Matcher {
  since: number;
  until: number;
  /** Whether some bytes may hold a match, so that most lines are never parsed. */
  mayMatch(bytes: Buffer): boolean;
  matches(record: DecisionRecord): boolean;
}

function timeOf(name: string, text: string): number {
  const time = withSubject(name, () => parseTime(text));
  if (time > LATEST_TIME_S) throw new InputError(`${name}: ${quote(text)} looks like milliseconds; give Unix seconds`);
  return time;
}

export function matcherOf(filters: Filters): Matcher {
  const { principal, agent, task, code, warning, root, trace, decision, token } = filters;
  const since = filters.since ? timeOf("since", filters.since) : -Infinity;
  const until = filters.until ? timeOf("until", filters.until) : Infinity;
  if (since > until) throw new InputError("since is later than until, so nothing could match; swap them");
  const whole = [token, root, trace, task, agent, warning, principal].flatMap((text) =>
    text === undefined ? [] : JSON.stringify(text),
  );
  // A code may come with its gate, which a record has apart.
  const codes = code === undefined ? [] : [JSON.stringify(code.slice(code.indexOf("/") + 1)).slice(1)];
  const outcomes =
    decision === undefined ? [] : [decision === "observed" ? '"enforced":false' : `"allow":${decision === "allow"}`];
  const needles = [...whole, ...codes, ...outcomes, '{"type":"decision"'].map((text) => Buffer.from(text));
  return {
    since,
    until,
    mayMatch: (bytes) => needles.every((needle) => bytes.includes(needle)),
    matches: (record) =>
      record.time >= since &&
      record.time <= until &&
      (decision === undefined || outcomesOf(record).includes(decision)) &&
      (principal === undefined || record.principal === principal) &&
      (agent === undefined || record.agents?.includes(agent) === true) &&
      (task === undefined || record.task.id === task) &&
      (root === undefined || record.chain[0] === root) &&
      (trace === undefined || record.trace_id === trace) &&
      (token === undefined || record.chain.includes(token)) &&
      (warning === undefined || record.warnings?.some((one) => one.code === warning) === true) &&
      (code === undefined || codesOf(record).includes(code)),
  };
}

export function outcomesOf({ allow, enforced }: DecisionSummary): NonNullable<Filters["decision"]>[] {
  if (allow) return ["allow"];
  return enforced === false ? ["deny", "observed"] : ["deny"];
}

/** Each reason's code, alone and with its gate. */
export const codesOf = ({ reasons }: DecisionSummary): string[] =>
  reasons.flatMap(({ gate, code }) => [code, `${gate}/${code}`]);

export interface FoundLine {
  record: DecisionRecord;
  offset: number;
  /** With its newline. */
  size: number;
}

/** The decisions of a block that may match, in the order of the file. */
export function decisionsIn(block: Block, matcher: Matcher): FoundLine[] {
  if (!matcher.mayMatch(block.bytes)) return [];
  return linesOf(block).flatMap(({ bytes, offset }) => {
    const record = matcher.mayMatch(bytes) ? parseRecord(bytes) : undefined;
    return record?.type === "decision" ? [{ record, offset, size: bytes.length + 1 }] : [];
  });
}
