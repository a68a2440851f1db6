import type { Static } from "@sinclair/typebox";
import { closed, list, object } from "../../core/base/schema.js";
import type { ListedAgentFact } from "../../core/facts/schemas.js";
import { hasKey, openKeySource, type KeyLocation, type KeyLogger, type KeySource } from "../../core/keys/key-source.js";
import type { Checks } from "../../core/runtime/config-checks.js";
import { ExactName, keyLocation } from "../../core/runtime/config-types.js";

export const AgentsSection = object({
  agents: list(object({ id: ExactName, ...keyLocation }, closed), { default: [] }),
});

export function checkAgents({ agents = [] }: Partial<Static<typeof AgentsSection>>, checks: Checks): void {
  checks.distinct(
    "agents",
    "id",
    agents.map(({ id }) => id),
  );
  for (const [index, agent] of agents.entries()) checks.keys(["agents", index], agent);
}

interface Grantees {
  tokens: readonly { holder: string; holderKey: string | undefined; header: { signedBy: string } }[];
}

/** The agents whose keys the configuration has. */
export class ListedAgents {
  private constructor(private readonly keysById: ReadonlyMap<string, KeySource>) {}

  static async open(agents: readonly ({ id: string } & KeyLocation)[], logger: KeyLogger): Promise<ListedAgents> {
    const entries = agents.map(async (agent) => [agent.id, await openKeySource(agent, logger)] as const);
    return new ListedAgents(new Map(await Promise.all(entries)));
  }

  namedIn({ tokens }: Grantees): boolean {
    return this.keysById.size > 0 && tokens.some(({ holder }) => this.keysById.has(holder));
  }

  /** One fact for each token that is granted to a listed agent. */
  async check({ tokens }: Grantees): Promise<ListedAgentFact[]> {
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
