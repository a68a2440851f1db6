import Big from "big.js";
import type { Budget } from "../api/types.js";
import type { Chain } from "../chain/chain.js";
import type { Token } from "../chain/token.js";
import { sha256 } from "../common/encoding.js";
import { isRecord } from "../common/json.js";
import { isBudget, slotOf, type Bound } from "../grant/constraint.js";
import { EvaluationError, type Engine } from "./engine.js";
import type { ActionInput, Balance, BudgetFact } from "./input.js";

/** What a request would take from one token's budget. */
export interface Charge {
  /** Names the running total in the store. */
  account: string;
  /** When no chain can draw on the total any more. */
  expiresAt: number;
  /** An exact decimal. */
  amount: string;
  budget: BudgetFact;
}

/** The policy says which budgets are charged, and with what; the sums are made here, where they are exact. */
export function chargesOf(engine: Engine, { tokens }: Chain, actions: ActionInput[]): Charge[] {
  const budgets: BudgetFact[] = [];
  for (const [hop, { constraints }] of tokens.entries()) {
    for (const bound of constraints) if (isBudget(bound)) budgets.push({ ...bound, hop, next_signed_by: tokens[hop + 1]?.header.signedBy });
  }
  if (budgets.length === 0) return [];

  const result = engine.evaluate("charges", { budgets, actions });
  if (!isRecord(result) || !Array.isArray(result.charged) || !isRecord(result.amounts)) throw new EvaluationError("it gave no charges");
  const sums = new Map(Object.entries(result.amounts as Record<string, number[]>).map(([key, amounts]) => [key, amounts.reduce((sum, amount) => sum.plus(amount), new Big(0)).toString()]));
  return result.charged.map((index: number) => {
    const budget = budgets[index];
    const amount = budget && sums.get(budget.key);
    if (!budget || amount === undefined) throw new EvaluationError("it charged a budget with no amount");
    const expiresAt = Math.min(...tokens.slice(0, budget.hop + 1).map(({ exp }) => exp));
    return { account: sha256(`${(tokens[budget.hop] as Token).id} ${slotOf(budget as Bound)}`), expiresAt, amount, budget };
  });
}

export function balancesOf(charges: readonly Charge[], spent: Record<string, string>): Balance[] {
  return charges.map(({ account, amount, budget: { hop, key, type, bound } }) => {
    const total = spent[account];
    if (total === undefined) throw new EvaluationError(`the total of ${key} is not known`);
    const before = new Big(bound as number).minus(total);
    return { hop, key, type, before: before.toString(), asked: amount, after: before.minus(amount).toString() };
  });
}

export function remainingOf(balances: readonly Balance[], debited: boolean): Budget[] {
  return balances.map(({ hop, key, type, before, after }) => ({ hop, key, type, remaining: Number(debited ? after : before) }));
}
