import type { Card } from "../../core/api/types.js";
import { readLimited } from "../../core/base/download.js";
import { InputError, messageOf } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { parseStrictJson } from "../../core/base/strict-json.js";
import type { Dialer } from "./pinned-connection.js";

const MAX_CARD_BYTES = 256 << 10;

/** The card as served, and whether Node trusted the connection that it came over. Only a trusted one gets `headers`. */
export async function fetchCard(
  url: URL,
  dial: Dialer,
  headers?: Record<string, string>,
): Promise<{ card: Card; trusted: boolean }> {
  try {
    const connection = await dial(url);
    try {
      const response = await connection.fetch(url, {
        headers: { ...(connection.trusted && headers), "a2a-version": "1.0", accept: "application/json" },
        signal: AbortSignal.timeout(10_000),
      });
      const card = parseStrictJson("it", await readLimited(response, MAX_CARD_BYTES));
      if (!isRecord(card)) throw new Error("it is not a JSON object");
      return { card, trusted: connection.trusted };
    } finally {
      connection.close();
    }
  } catch (error) {
    throw new InputError(`the Agent Card at ${url.href} cannot be fetched: ${messageOf(error)}`);
  }
}
