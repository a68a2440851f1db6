import { sha256 } from "../base/encoding.js";
import { isStringArray } from "../base/json.js";
import type { Chain } from "../chain/chain.js";
import { originOf } from "../chain/origin.js";
import type { Account } from "../facts/charge.js";
import { EvaluationError } from "./engine.js";

/** A mark can come from a request's arguments, so these keep a root's from growing without bound. */
const MAX_MARKS = 64;
const MARK = /^[^\p{Cc}]{1,128}$/u;

/** For what every chain under a root shares, for as long as the root lasts. */
export function rootAccountOf({ root }: Chain, name: "marks" | "approvals"): Account {
  const { id, iat, until } = originOf(root);
  return { account: sha256(`${name} ${id}`), expiresAt: until, lifetime: until - iat };
}

/** Those of a `mark` set that the root does not have yet. */
export function newMarks(items: unknown, known: readonly string[]): string[] {
  if (!isStringArray(items) || !items.every((mark) => MARK.test(mark)))
    throw new EvaluationError("a mark must be a string of 1 to 128 characters, none of them a control character");
  const added = items.filter((mark) => !known.includes(mark));
  if (known.length + added.length > MAX_MARKS) throw new EvaluationError(`a root may have ${MAX_MARKS} marks at most`);
  return added.sort();
}
