// Agent Cards, attestations and certificates.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { makeCertificate } from "../../dist/demo/certificates.js";
import { scratch } from "./machine.js";
import { jcs, now, sha256, signJws } from "./tokens.js";

export { CA, server } from "../../dist/demo/certificates.js";

const directory = scratch();

export function certificate(extensions, issuer, signing) {
  const made = makeCertificate(directory, extensions, issuer, signing);
  return {
    ...made,
    der: new X509Certificate(made.cert).raw,
    signer: { alg: "ES256", privateKey: createPrivateKey(made.key) },
  };
}

export const agentCard = (url, params) => ({
  name: "Summariser",
  description: "Summarises reports",
  version: "1.0.0",
  supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true, extensions: params && [{ uri: "urn:hopgate:agent:v1", params }] },
  skills: [{ id: "summarise", name: "Summarise", description: "Summarises a report", tags: ["reports"] }],
});

/** Signs `payload`: the card as served, unless given. */
export function signCard(card, key, header, payload = jcs(card)) {
  const [protectedHeader, , signature] = signJws(
    { typ: "JOSE", kid: key.jkt ?? "certified", ...header },
    payload,
    key,
  ).split(".");
  return { ...card, signatures: [{ protected: protectedHeader, signature }] };
}

export function attestation(key, sub, url, leaf, claims) {
  return signJws(
    { typ: "agent-identity+jwt", kid: key.jkt },
    { sub, url, "x5t#S256": sha256(leaf.der), iat: now(), exp: now() + 120, ...claims },
    key,
  );
}
