import type { Chain } from "../chain/chain.js";
import type { Question } from "../facts/question.js";
import type { Resolution } from "../facts/resolution.js";
import { PROFILES } from "../grant/profile.js";
import type { ActionInput, Authority, ChainInput } from "./input.js";

/** Reading its input is half of an evaluation, so keys and digests are given only with something to compare them to. */
export function chainInput(chain: Chain, authority: Authority, withKeys: boolean): ChainInput {
  const { profile, tokens, root, last } = chain;
  const parent = tokens[tokens.length - 2];
  return {
    bearer: PROFILES[profile].bearer,
    pins_card: withKeys ? PROFILES[profile].signsDerivation : undefined,
    length: tokens.length,
    sender: parent ? { id: parent.holder, key: withKeys ? parent.holderKey : undefined } : { id: root.iss },
    holder: withKeys
      ? { id: last.holder, key: last.holderKey, signed_by: last.header.signedBy, card_digest: last.cardDigest }
      : { id: last.holder },
    aud: last.aud,
    pins: pinsOf(chain),
    authority,
  };
}

export function pinsOf({ tokens }: Chain): ChainInput["pins"] {
  const pins: ChainInput["pins"] = [];
  for (const [hop, { ctx }] of tokens.entries()) if (ctx) pins.push({ hop, ctx });
  return pins;
}

export function actionInputs({ task: { actions } }: Question, resolutions: Resolution[]): ActionInput[] {
  return actions.map(({ scope, as, args, omitted, same_call: sameCall }, index) => {
    const { form, named, reaches, via, problem } = resolutions[index] as Resolution;
    let parts = 1;
    while (!sameCall && actions[index + parts]?.same_call) parts++;
    const input: ActionInput = { scope, args, omitted, form, named, reaches, via, problem };
    if (parts > 1) input.parts = parts;
    if (as === "address") input.as_address = true;
    if (sameCall) input.same_call = true;
    return input;
  });
}
