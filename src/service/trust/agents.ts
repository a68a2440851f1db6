import { hasKey, openKeySource, type KeyLocation, type KeyLogger, type KeySource } from "../../core/keys/key-source.js";
import type { ListedAgentFact } from "../../core/policy/input.js";
import type { Chain } from "../../core/chain/chain.js";

/** The agents whose keys the configuration has. */
export class ListedAgents {
  private constructor(private readonly keysById: ReadonlyMap<string, KeySource>) {}

  static async open(agents: readonly ({ id: string } & KeyLocation)[], logger: KeyLogger): Promise<ListedAgents> {
    const entries = agents.map(async (agent) => [agent.id, await openKeySource(agent, logger)] as const);
    return new ListedAgents(new Map(await Promise.all(entries)));
  }

  namedIn({ tokens }: Chain): boolean {
    return this.keysById.size > 0 && tokens.some(({ holder }) => this.keysById.has(holder));
  }

  /** One fact for each token that is granted to a listed agent. */
  async check({ tokens }: Chain): Promise<ListedAgentFact[]> {
    const facts: ListedAgentFact[] = [];
    for (const [hop, { holder, holderKey = "", header }] of tokens.entries()) {
      const keys = this.keysById.get(holder);
      if (!keys) continue;
      if (keys.refresh && header.signedBy === "holder" && !hasKey(keys, holderKey)) await keys.refresh();
      facts.push({ hop, id: holder, signed_by: header.signedBy, key_listed: hasKey(keys, holderKey) });
    }
    return facts;
  }

  close(): void {
    for (const keys of this.keysById.values()) keys.close?.();
  }
}
