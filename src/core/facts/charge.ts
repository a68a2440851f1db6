import type { BudgetFact } from "./schemas.js";

/** A row of the store's. */
export interface Account {
  /** Names it in the store. */
  account: string;
  /** When nothing can draw on it any more. */
  expiresAt: number;
  /** The most seconds that it can be needed for, whatever the time is now. */
  lifetime: number;
}

/** What an allowed `act` adds to a running total. */
export interface Debit extends Account {
  /** An exact decimal. Or other accounts, and then it is how many of them have no total yet. */
  amount: string | readonly string[];
}

/** What a request would take from one token's budget. */
export interface Charge extends Debit {
  amount: string;
  budget: BudgetFact;
}

export function amountOf({ amount }: Debit, spent: Record<string, string>): string {
  return typeof amount === "string" ? amount : String(amount.filter((account) => spent[account] === "0").length);
}
