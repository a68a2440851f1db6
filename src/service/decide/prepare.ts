import type { PrepareRequest } from "../../core/api/types.js";
import { findOutOfDate } from "../../core/chain/chain.js";
import { draftToken } from "../../core/chain/draft.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import type { Service } from "./service.js";

/** The signing input of a root, or of the child of a chain that verifies. */
export async function prepare(
  { chain: texts, ...order }: PrepareRequest,
  { chains, issuers, config }: Service,
): Promise<string> {
  if (texts.length === 0)
    return draftToken(undefined, order, issuers.get(order.iss ?? "")?.profile ?? "intersect-v1", now()).token
      .signingInput;
  const chain = await chains.verify(texts);
  const refusal = "refusal" in chain ? chain.refusal : findOutOfDate(chain, now(), config.clock_tolerance_s);
  if (refusal || "refusal" in chain)
    throw new InputError(`chain does not verify (${refusal?.code} at hop ${refusal?.hop}): ${refusal?.message}`);
  return draftToken(chain, order, chain.profile, now()).token.signingInput;
}
