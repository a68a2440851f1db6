import type { Card } from "../api/types.js";
import { jcs } from "../keys/jcs.js";

/**
 * What the A2A JavaScript and Python SDKs sign: the card without unknown fields and empty values. The SDK is a pinned
 * dependency under its own name, so this does not change with the version that an agent has. Undefined if the SDK
 * cannot read the card.
 */
async function prunedForm(card: Card): Promise<string | undefined> {
  const { canonicalizeAgentCard } = await import("a2a-card-form");
  try {
    return canonicalizeAgentCard({ ...card, signatures: undefined } as never);
  } catch {
    return undefined;
  }
}

/** What a signature may be over: the card as served, then its pruned form if that differs. */
export async function signedForms(card: Card): Promise<string[]> {
  const forms = new Set([jcs({ ...card, signatures: undefined }), await prunedForm(card)]);
  return [...forms].filter((form) => form !== undefined);
}
