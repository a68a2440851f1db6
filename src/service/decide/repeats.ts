import type { DecideRequest } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import type { Account } from "../../core/facts/charge.js";
import { REPEAT_WINDOW_S } from "../state/settlement.js";

/** Node joins a header that is given twice with a comma and a space. */
export function readIdempotencyKey(header: string | string[] | undefined): string | undefined {
  if (header === undefined || (typeof header === "string" && /^[!-~]{1,255}$/.test(header))) return header;
  throw new InputError("Idempotency-Key must be given once, as 1 to 255 visible ASCII characters, such as a UUID");
}

/** The same only for the same client's same request under the same key. */
export function receiptOf(client: string, key: string, request: DecideRequest, now: number): Account {
  const account = sha256(JSON.stringify(["receipt", client, key, request]));
  return { account, expiresAt: now + REPEAT_WINDOW_S, lifetime: REPEAT_WINDOW_S };
}
