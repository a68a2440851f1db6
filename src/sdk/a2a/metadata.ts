import type { Message } from "@a2a-js/sdk";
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
