import type { PrepareRequest, Profile } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { findOutOfDate, type Chain } from "../../core/chain/chain.js";
import { draftToken } from "../../core/chain/draft.js";
import { requireKnownTypes } from "../../core/grant/constraint.js";
import type { Configured } from "./configured.js";

/** The signing input of a root, or of the child of a chain that verifies. */
export async function prepare(
  { chain: texts, ...request }: PrepareRequest,
  { chains, issuers, config }: Configured,
): Promise<string> {
  const draft = (parent: Chain | undefined, profile: Profile): string => {
    const { token, given } = draftToken(parent, request, profile, now());
    requireKnownTypes(given);
    return token.signingInput;
  };
  if (texts.length === 0) return draft(undefined, issuers.get(request.iss ?? "")?.profile ?? "intersect-v1");
  const chain = await chains.verify(texts);
  const refusal = "refusal" in chain ? chain.refusal : findOutOfDate(chain, now(), config.clock_tolerance_s);
  if (refusal || "refusal" in chain)
    throw new InputError(`chain does not verify (${refusal?.code} at hop ${refusal?.hop}): ${refusal?.message}`);
  return draft(chain, chain.profile);
}
