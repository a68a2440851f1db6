// A site rule's `limit` entries, as totals to keep. The sums are made here, where they are exact, and Rego judges them.
import Big from "big.js";
import type { Limit, Phase, Reason } from "../api/types.js";
import { sha256 } from "../base/encoding.js";
import { quote } from "../base/errors.js";
import { isRecord } from "../base/json.js";
import type { Chain } from "../chain/chain.js";
import { amountOf, type Account, type Debit } from "../facts/charge.js";
import { jcs } from "../keys/jcs.js";
import { EvaluationError, type Engine } from "./engine.js";
import { Findings } from "./gates.js";
import type { LimitBalance } from "./input.js";

const MAX_ENTRIES = 1024;
/** A key can come from a request's arguments, so this is what keeps one principal from filling the store. */
const NEW_TOTALS_A_DAY = 10_000;
export const TOO_MANY_TOTALS = "too_many_totals";

const PERIOD_SECONDS = { hour: 3600, day: 86_400, month: 31 * 86_400 };
const MEMBERS = ["code", "key", "per", "max", "action", "amount", "message"];

type Period = keyof typeof PERIOD_SECONDS;

interface Entry {
  code: string;
  key: unknown;
  per: Period;
  max: number;
  action?: number;
  amount?: unknown;
  message?: string;
}

/** What a request would add to one total. */
export interface Draw extends Debit {
  entries: Entry[];
}

function faultOf(entry: Record<string, unknown>): string | undefined {
  const { code, key, per, max, action, message } = entry;
  const unknown = Object.keys(entry).find((name) => !MEMBERS.includes(name));
  if (unknown !== undefined) return `has no member ${quote(unknown)}`;
  if (typeof code !== "string" || code === "" || key === undefined) return "needs a code and a key";
  if (typeof per !== "string" || !Object.hasOwn(PERIOD_SECONDS, per)) return 'needs a per of "hour", "day" or "month"';
  if (typeof max !== "number") return "needs a max that is a number";
  const isSound =
    (action === undefined || Number.isInteger(action)) && ["undefined", "string"].includes(typeof message);
  return isSound ? undefined : "may have only an integer for action, and a string for message";
}

function readEntry(item: unknown): Entry {
  const fault = isRecord(item) ? faultOf(item) : "must be an object";
  if (fault) throw new EvaluationError(`a limit ${fault}`);
  return item as Entry;
}

/** The UTC hour, day or month that `now` is in. */
function accountOf(name: unknown[], per: Period, now: number): Account {
  const lifetime = PERIOD_SECONDS[per];
  const date = new Date(now * 1000);
  const expiresAt =
    per === "month"
      ? Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1) / 1000
      : (Math.floor(now / lifetime) + 1) * lifetime;
  return { account: sha256(jcs([...name, per, expiresAt])), expiresAt, lifetime };
}

/** Rego refuses what is left out here, in `act`. */
const sumOf = (entries: Entry[]): Big =>
  entries.reduce((sum, { amount }) => (typeof amount === "number" && amount > 0 ? sum.plus(amount) : sum), new Big(0));

export function drawsOf(items: unknown, { root }: Chain, now: number): Draw[] {
  if (!Array.isArray(items) || items.length > MAX_ENTRIES)
    throw new EvaluationError(`a request may have ${MAX_ENTRIES} limit entries at most`);
  const grouped = new Map<string, Account & { entries: Entry[] }>();
  for (const entry of items.map(readEntry)) {
    const account = accountOf(["limit", entry.code, entry.key], entry.per, now);
    const group = grouped.get(account.account) ?? { ...account, entries: [] };
    group.entries.push(entry);
    grouped.set(account.account, group);
  }
  const draws = [...grouped.values()].map((group) => ({ ...group, amount: sumOf(group.entries).toString() }));
  const growing = draws.filter(({ amount }) => amount !== "0").map(({ account }) => account);
  if (growing.length === 0) return draws;
  const message = `This principal has started ${NEW_TOTALS_A_DAY} totals today, which is the most; try again tomorrow`;
  const count: Entry = { code: TOO_MANY_TOTALS, key: null, per: "day", max: NEW_TOTALS_A_DAY, amount: 0, message };
  return [
    ...draws,
    { ...accountOf(["new totals", root.iss, root.sub], "day", now), amount: growing, entries: [count] },
  ];
}

export function limitBalancesOf(draws: readonly Draw[], spent: Record<string, string>): LimitBalance[] {
  return draws.map((draw) => {
    const { code, per, max, message } = draw.entries.reduce((a, b) => (b.max < a.max ? b : a));
    const total = spent[draw.account];
    if (total === undefined) throw new EvaluationError(`the total of ${code} is not known`);
    const asked = amountOf(draw, spent);
    const before = new Big(max).minus(total);
    const amounts = draw.entries.map(({ action, amount = null }) => ({ action, amount }));
    return { code, per, message, amounts, before: before.toString(), asked, after: before.minus(asked).toString() };
  });
}

export function remainingLimits(balances: readonly LimitBalance[], debited: boolean): Limit[] {
  return balances
    .filter(({ code }) => code !== TOO_MANY_TOTALS)
    .map(({ code, per, before, after }) => ({ code, per, remaining: Number(debited ? after : before) }));
}

export function judgeLimits(gates: Engine, phase: Phase, limits: readonly LimitBalance[]): Reason[] {
  const findings = new Findings();
  findings.addVerdict("site", gates.evaluate("within_limits", { phase, limits }));
  return findings.reasons;
}
