import Big from "big.js";
import type { Budget } from "../api/types.js";
import { sha256 } from "../base/encoding.js";
import { isRecord } from "../base/json.js";
import type { Chain } from "../chain/chain.js";
import type { ChainMemory } from "../chain/memory.js";
import { originOf } from "../chain/origin.js";
import type { Charge } from "../facts/charge.js";
import { isBudget, scopeOf, slotOf } from "../grant/constraint.js";
import { EvaluationError, type Engine } from "./engine.js";
import type { ActionInput, Balance } from "./input.js";

type BudgetAccount = Omit<Charge, "amount">;

/** Every budget of every token. */
function accountsOf({ tokens, root }: Chain): BudgetAccount[] {
  return tokens.flatMap((token, hop) => {
    const { id, iat, until } = originOf(token);
    // A total is needed for as long as its token can be renewed.
    const fixed = tokens.slice(0, hop + 1).filter(({ firstId }) => firstId === undefined);
    const expiresAt = hop === 0 ? until : Math.min(...fixed.map(({ exp }) => exp));
    const next = tokens[hop + 1]?.header.signedBy;
    return token.constraints.filter(isBudget).map((bound) => ({
      account: sha256(`${id} ${slotOf(bound)}`),
      expiresAt,
      lifetime: expiresAt - (hop === 0 ? iat : Math.max(iat, root.iat)),
      budget: { ...bound, hop, next_signed_by: next, measure: JSON.stringify([bound.key, bound.target]) },
    }));
  });
}

/** The policy says which budgets are charged, and with what; the sums are made here, where they are exact. */
export function chargesOf(engine: Engine, memory: ChainMemory, chain: Chain, actions: ActionInput[]): Charge[] {
  if (!chain.tokens.some(({ constraints }) => constraints.some(isBudget))) return [];
  const accounts = memory.derive(chain.last, "accounts", memory, () => accountsOf(chain));
  const result = engine.evaluate("charges", { budgets: accounts.map(({ budget }) => budget), actions });
  if (!isRecord(result) || !Array.isArray(result.charged) || !isRecord(result.amounts))
    throw new EvaluationError("it gave no charges");
  const sums = new Map(
    Object.entries(result.amounts as Record<string, number[]>).map(([measure, amounts]) => [
      measure,
      amounts.reduce((sum, amount) => sum.plus(amount), new Big(0)).toString(),
    ]),
  );
  return result.charged.map((index: number) => {
    const charged = accounts[index];
    const amount = charged && sums.get(charged.budget.measure);
    if (!charged || amount === undefined) throw new EvaluationError("it charged a budget with no amount");
    return {
      account: charged.account,
      expiresAt: charged.expiresAt,
      lifetime: charged.lifetime,
      budget: charged.budget,
      amount,
    };
  });
}

export function balancesOf(charges: readonly Charge[], spent: Record<string, string>): Balance[] {
  return charges.map(({ account, amount, budget }) => {
    const { hop, key, type, bound } = budget;
    const total = spent[account];
    if (total === undefined) throw new EvaluationError(`the total of ${key} is not known`);
    const before = new Big(bound as number).minus(total);
    const after = before.minus(amount).toString();
    return { hop, key, type, scope: scopeOf(budget), before: before.toString(), asked: amount, after };
  });
}

export function remainingOf(balances: readonly Balance[], debited: boolean): Budget[] {
  return balances.map(({ hop, key, type, scope, before, after }) => ({
    hop,
    key,
    type,
    scope,
    remaining: Number(debited ? after : before),
  }));
}
