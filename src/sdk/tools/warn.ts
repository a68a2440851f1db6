import { LRUCache } from "lru-cache";
import { quote } from "../../core/base/errors.js";
import type { Refusal } from "../client/errors.js";
import { hasAdviceForOperator } from "../guard/denial.js";

const warned = new LRUCache<string, true>({ max: 100, ttl: 60_000 });

/** What the model is not told must reach someone. Each tool warns of each kind of refusal once a minute at most. */
export function warnDeveloper(refusal: Refusal, tool: string): void {
  const kind = `${tool} ${refusal.codes.join()}`;
  if (!hasAdviceForOperator(refusal) || warned.has(kind)) return;
  warned.set(kind, true);
  process.emitWarning(`${tool} was refused: ${quote(refusal.message, 2000)}`, "HopgateWarning");
}
