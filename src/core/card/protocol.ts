// What a sender, a receiver and the service must agree on about an agent's endpoint.

export const CARD_PATH = "/.well-known/agent-card.json";
export const EXTENSION_URI = "urn:hopgate:agent:v1";
/**
 * In the extension's `params`. A receiver of revision 2 reads the `Hopgate-Proof` header, and takes renewals. It is
 * a string there, since signers disagree on how a number is written.
 */
export const EXTENSION_REVISION = 2;
export const ATTESTATION_HEADER = "agent-identity";
export const ATTESTATION_TYPE = "agent-identity+jwt";
export const MAX_ATTESTATION_S = 300;
export const MAX_CERTIFICATES = 8;
