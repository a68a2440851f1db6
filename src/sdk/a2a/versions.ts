import type { AgentInterface } from "@a2a-js/sdk";

/** A request or an interface that names no version is of A2A 0.3. */
export function isLegacyVersion(version: unknown): boolean {
  return !version || (typeof version === "string" && /^0\.3(\.|$)/.test(version.trim()));
}

/** A card lists the interface that it prefers first, where the SDK would take each binding's last. 1.0 goes before 0.3. */
export function preferredInterfaces(interfaces: readonly AgentInterface[]): AgentInterface[] {
  return interfaces.filter((candidate) => {
    const binding = candidate.protocolBinding.toUpperCase();
    const rivals = interfaces.filter(({ protocolBinding }) => protocolBinding.toUpperCase() === binding);
    return candidate === (rivals.find(({ protocolVersion }) => protocolVersion === "1.0") ?? rivals[0]);
  });
}
