import type { Profile } from "../api/types.js";
import type { Chain } from "../chain/chain.js";
import type { ChainMemory } from "../chain/memory.js";
import type { Facts, Question } from "../facts/question.js";
import type { Resolution } from "../facts/resolution.js";
import { parseNarrow, type ParsedNarrow } from "../grant/narrow.js";
import { PROFILES } from "../grant/profile.js";
import type { ActionInput, Authority, Balance, ChainInput, RequestInput } from "./input.js";
import type { Settings } from "./settings.js";

/** Writes what one policy's gates read of a request. */
export class RequestInputs {
  readonly #name: string;
  readonly #keyedName: string;
  readonly #clientNarrows = new Map<string, ParsedNarrow>();

  constructor(
    private readonly settings: Settings,
    private readonly memory: ChainMemory,
    /** Keeps what it remembers of a chain apart from what another policy's gates do. */
    name: string,
  ) {
    this.#name = `${name} input`;
    this.#keyedName = `${name} input with keys`;
  }

  /** As JSON. */
  of(chain: Chain, authority: Authority, question: Question, facts: Facts, balances: Balance[]): string {
    const withKeys = facts.proof !== undefined || facts.target !== undefined;
    // Half of the input is about the chain, and is the same for each of its requests.
    const aboutChain = this.memory.derive(chain.last, withKeys ? this.#keyedName : this.#name, this, () =>
      JSON.stringify(chainInput(chain, authority, withKeys)),
    );
    const rest: Omit<RequestInput, "chain"> = {
      phase: question.phase,
      now: facts.now,
      client: question.client,
      audience: question.audience,
      context: question.task.context ?? {},
      actions: actionInputs(question, facts.resolutions),
      holder_scopes: question.task.actions.some(({ as }) => as === "address") ? chain.last.scopes : undefined,
      narrow: this.narrowsOf(question, chain.profile),
      proof: facts.proof ?? null,
      caller: question.caller && {
        user: question.caller.user,
        principal: chain.root.sub,
        logged_in: question.caller.login === true && chain.root.login !== undefined,
      },
      listed_agents: facts.listed_agents ?? [],
      revocations: facts.revocations ?? [],
      statuses: facts.statuses ?? [],
      balances,
      target: facts.target ?? null,
    };
    return `{"chain":${aboutChain},${JSON.stringify(rest).slice(1)}`;
  }

  narrowsOf({ client, narrow }: Question, profile: Profile): RequestInput["narrow"] {
    return { client: this.#clientNarrow(client, profile), request: narrow ? parseNarrow(narrow, profile) : null };
  }

  #clientNarrow(client: string, profile: Profile): ParsedNarrow | null {
    const narrow = this.settings.clients[client]?.narrow;
    if (!narrow) return null;
    const parsed = this.#clientNarrows.get(`${profile} ${client}`) ?? parseNarrow(narrow, profile);
    this.#clientNarrows.set(`${profile} ${client}`, parsed);
    return parsed;
  }
}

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
