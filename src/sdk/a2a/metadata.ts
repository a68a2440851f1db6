import { randomUUID } from "node:crypto";
import { Message, type Task } from "@a2a-js/sdk";
import { isRecord } from "../../core/base/json.js";
import { EXTENSION_URI } from "../../core/card/protocol.js";
import { ATTENU_URI } from "./wire.js";

/** Whichever of the two forms of a chain the message carries. */
export function envelopeOf(message: Message | undefined): unknown {
  return message?.metadata?.[EXTENSION_URI] ?? message?.metadata?.[ATTENU_URI];
}

/** A chain must not reach a task's history. */
export function withoutChains(metadata: Record<string, unknown> | undefined): Record<string, unknown> | undefined {
  return (
    metadata &&
    Object.fromEntries(Object.entries(metadata).filter(([uri]) => uri !== EXTENSION_URI && uri !== ATTENU_URI))
  );
}

/** A message between two guards, which no agent sees. A2A wants a part in each. */
export function renewalMessage(role: "ROLE_USER" | "ROLE_AGENT", renewal: unknown): Message {
  return Message.fromJSON({
    messageId: randomUUID(),
    role,
    parts: [{ text: "Renewal" }],
    extensions: [EXTENSION_URI],
    metadata: { [EXTENSION_URI]: { v: 1, renewal } },
  });
}

export function renewalIn(message: Message | Task | undefined): unknown {
  const envelope: unknown = message?.metadata?.[EXTENSION_URI];
  return isRecord(envelope) && envelope.v === 1 ? envelope.renewal : undefined;
}
