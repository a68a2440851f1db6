// The index of the shared log. A block lists a 32-bit hash of each value that a search can ask for, so a search reads only
// the blocks that may have a match. A collision costs a block that is read for nothing.
import { crc32 } from "node:zlib";
import { codesOf, outcomesOf } from "../audit/filters.js";
import type { Filters } from "../audit/reader.js";
import type { DecisionSummary } from "../audit/recent-decisions.js";

/** These numbers are stored, and must not change. */
const SEEDS = { decision: 1, code: 2, warning: 3, principal: 4, agent: 5, task: 6, root: 7, trace: 8 };

type Name = keyof typeof SEEDS;

const termOf = (name: Name, value: string): number => crc32(value, SEEDS[name]) | 0;

/** Two values can each be in every block and never in one decision, so the pairs that are usually asked for are listed too. */
const pairOf = (one: number, other: number): number => (Math.imul(one, 0x9e3779b1) + other) | 0;

export function addTerms(record: DecisionSummary, terms: Set<number>): void {
  const { allow, principal, agents = [], task, chain, trace_id: trace, warnings = [] } = record;
  if (task.id !== undefined) terms.add(termOf("task", task.id));
  if (trace !== undefined) terms.add(termOf("trace", trace));
  if (chain[0] !== undefined) terms.add(termOf("root", chain[0]));
  const names = agents.map((agent) => termOf("agent", agent));
  if (principal !== undefined) {
    const ofPrincipal = termOf("principal", principal);
    for (const agent of names) terms.add(pairOf(ofPrincipal, agent));
    names.push(ofPrincipal);
  }
  for (const name of names) terms.add(name);
  if (allow) terms.add(ALLOW);
  const findings = [
    ...(allow ? [] : outcomesOf(record).map((outcome) => termOf("decision", outcome))),
    ...codesOf(record).map((code) => termOf("code", code)),
    ...warnings.map(({ code }) => termOf("warning", code)),
  ];
  for (const finding of findings) {
    terms.add(finding);
    for (const name of names) terms.add(pairOf(finding, name));
  }
}

const ALLOW = termOf("decision", "allow");

/** What every block with a match has. */
export function termsOf(filters: Filters): number[] {
  const of = (...wanted: Name[]): number[] =>
    wanted.flatMap((name) => (filters[name] === undefined ? [] : termOf(name, filters[name])));
  const findings = of("decision", "code", "warning").filter((term) => term !== ALLOW);
  const pairs = (ones: number[], others: number[]): number[] =>
    ones.flatMap((one) => others.map((other) => pairOf(one, other)));
  return [
    ...of(...(Object.keys(SEEDS) as Name[])),
    ...pairs(of("principal"), of("agent")),
    ...pairs(findings, of("principal", "agent")),
  ];
}
