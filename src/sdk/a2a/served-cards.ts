import { AgentCard } from "@a2a-js/sdk";
import { ServerCallContext, type A2ARequestHandler } from "@a2a-js/sdk/server";
import type { Card, Jwk } from "../../core/api/types.js";
import { isRecord } from "../../core/base/json.js";
import { EXTENSION_REVISION, EXTENSION_URI } from "../../core/card/protocol.js";
import { signCard } from "../../core/card/sign.js";
import { publicKey } from "../../core/keys/signing-key.js";
import type { AgentIdentity } from "../client/agent-client.js";
import { isLegacyVersion } from "./versions.js";

/** What an agent's cards say of its guard, and the key that signs them. */
export interface Declaration {
  agent: AgentIdentity;
  cardKey: Jwk;
  scopes: string[] | undefined;
  required: boolean;
}

/** As JSON on the wire; the SDK's typed card has another shape. */
export interface ServedCards {
  current: Card;
  /** For clients of A2A 0.3, if the agent has an interface for them. */
  legacy: Card | undefined;
}

function withExtension(typed: AgentCard, { agent, scopes, required }: Declaration): Card {
  const card = AgentCard.toJSON(typed) as Card;
  const capabilities = isRecord(card.capabilities) ? card.capabilities : {};
  const others = Array.isArray(capabilities.extensions)
    ? (capabilities.extensions as unknown[]).filter(
        (extension) => isRecord(extension) && extension.uri !== EXTENSION_URI,
      )
    : [];
  const params = {
    principal: agent.id,
    keys: [publicKey(agent.key)],
    revision: String(EXTENSION_REVISION),
    ...(scopes && { scopes }),
  };
  const extensions = [...others, { uri: EXTENSION_URI, required, params }];
  return { ...card, signatures: undefined, capabilities: { ...capabilities, extensions } };
}

/** The SDK does not export its translation to 0.3, but applies it to an extended card. */
async function toLegacyCard(card: Card): Promise<Card | undefined> {
  const typed = AgentCard.fromJSON(card);
  if (!typed.supportedInterfaces.some(({ protocolVersion }) => isLegacyVersion(protocolVersion))) return undefined;
  const { LegacyJsonRpcTransportHandler } = await import("@a2a-js/sdk/compat/v0_3/server");
  const source = { getAuthenticatedExtendedAgentCard: () => Promise.resolve(typed) } as unknown as A2ARequestHandler;
  const request = { jsonrpc: "2.0", id: 1, method: "agent/getAuthenticatedExtendedCard" };
  const answer: unknown = await new LegacyJsonRpcTransportHandler(source).handle(request, new ServerCallContext());
  if (isRecord(answer) && isRecord(answer.result)) return answer.result;
  throw new Error(`The card cannot be given to clients of A2A 0.3: ${JSON.stringify(answer)}`);
}

/** The 0.3 card lists the 1.0 interfaces too, for a client of 1.0 that names no version. */
export async function cardsOf(card: Card): Promise<ServedCards> {
  const legacy = await toLegacyCard(card);
  return { current: card, legacy: legacy && { ...legacy, supportedInterfaces: card.supportedInterfaces } };
}

export async function signPublicCards(typed: AgentCard, declaration: Declaration): Promise<ServedCards> {
  const { current, legacy } = await cardsOf(withExtension(typed, declaration));
  const { cardKey } = declaration;
  // The Python SDK's resolver names no version, and turns the 0.3 card back into the 1.0 one before it verifies it.
  return {
    current: await signCard(current, cardKey),
    legacy: legacy && (await signCard(legacy, cardKey, { asCurrent: current })),
  };
}

/** The SDK translates this card after it is signed, so the signatures are over what a client of `version` will get. */
export async function signExtendedCard(
  typed: AgentCard,
  version: string,
  declaration: Declaration,
): Promise<AgentCard> {
  const card = AgentCard.toJSON(AgentCard.fromJSON(withExtension(typed, declaration))) as Card;
  const legacy = isLegacyVersion(version) ? await toLegacyCard(card) : undefined;
  const { signatures } = await signCard(legacy ?? card, declaration.cardKey);
  return AgentCard.fromJSON({ ...card, signatures });
}
