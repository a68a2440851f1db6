import Big from "big.js";
import type { Budget } from "../api/types.js";
import type { Chain } from "../chain/chain.js";
import { sha256 } from "../base/encoding.js";
import { isRecord } from "../base/json.js";
import { isBudget, slotOf } from "../grant/constraint.js";
import { EvaluationError, type Engine } from "./engine.js";
import type { ActionInput, Balance, BudgetFact } from "./input.js";

/** What a request would take from one token's budget. */
export interface Charge {
  /** Names the running total in the store. */
  account: string;
  /** When no chain can draw on the total any more. */
  expiresAt: number;
  /** The seconds until then from when its token was issued. */
  lifetime: number;
  /** An exact decimal. */
  amount: string;
  budget: BudgetFact;
}

type Account = Omit<Charge, "amount">;

/** A cached chain keeps its accounts alive, so it keeps them only while they are few. */
const REMEMBERED_ACCOUNTS = 8;
const accountsByChain = new WeakMap<Chain, Account[]>();

/** Every budget of every token. */
function accountsOf(chain: Chain): Account[] {
  const { tokens, root } = chain;
  if (!tokens.some(({ constraints }) => constraints.some(isBudget))) return [];
  let accounts = accountsByChain.get(chain);
  if (!accounts) {
    accounts = tokens.flatMap(({ id, iat, constraints }, hop) => {
      const expiresAt = Math.min(...tokens.slice(0, hop + 1).map(({ exp }) => exp));
      const next = tokens[hop + 1]?.header.signedBy;
      return constraints.filter(isBudget).map((bound) => ({
        account: sha256(`${id} ${slotOf(bound)}`),
        expiresAt,
        lifetime: expiresAt - Math.max(iat, root.iat),
        budget: { ...bound, hop, next_signed_by: next },
      }));
    });
    if (accounts.length <= REMEMBERED_ACCOUNTS) accountsByChain.set(chain, accounts);
  }
  return accounts;
}

/** The policy says which budgets are charged, and with what; the sums are made here, where they are exact. */
export function chargesOf(engine: Engine, chain: Chain, actions: ActionInput[]): Charge[] {
  const accounts = accountsOf(chain);
  if (accounts.length === 0) return [];
  const result = engine.evaluate("charges", { budgets: accounts.map(({ budget }) => budget), actions });
  if (!isRecord(result) || !Array.isArray(result.charged) || !isRecord(result.amounts))
    throw new EvaluationError("it gave no charges");
  const sums = new Map(
    Object.entries(result.amounts as Record<string, number[]>).map(([key, amounts]) => [
      key,
      amounts.reduce((sum, amount) => sum.plus(amount), new Big(0)).toString(),
    ]),
  );
  return result.charged.map((index: number) => {
    const charged = accounts[index];
    const amount = charged && sums.get(charged.budget.key);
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
  return charges.map(({ account, amount, budget: { hop, key, type, bound } }) => {
    const total = spent[account];
    if (total === undefined) throw new EvaluationError(`the total of ${key} is not known`);
    const before = new Big(bound as number).minus(total);
    return { hop, key, type, before: before.toString(), asked: amount, after: before.minus(amount).toString() };
  });
}

export function remainingOf(balances: readonly Balance[], debited: boolean): Budget[] {
  return balances.map(({ hop, key, type, before, after }) => ({
    hop,
    key,
    type,
    remaining: Number(debited ? after : before),
  }));
}
