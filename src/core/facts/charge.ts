import type { BudgetFact } from "./schemas.js";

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
