import { createPublicKey, type JsonWebKey } from "node:crypto";
import { writeFileSync } from "node:fs";
import { cardDigest } from "../core/chain/draft.js";
import { InputError } from "../core/base/errors.js";
import { readCertificates } from "../service/endpoint/certificates.js";
import { readKey } from "../core/keys/parse-keys.js";
import { bareJwk } from "../core/keys/verifying-key.js";
import { formatJson, readCard, requireConfig, type ConfigOption } from "./inputs.js";
import { paint, plain, statusLine, warnings, type Outcome } from "./output.js";
import { bundleFor } from "./policy-source.js";

const CHECKS: Record<string, string> = {
  target_missing: "the endpoint answers over TLS",
  card_unsigned: "the card is signed",
  card_signature_invalid: "a trusted key verifies the card",
  card_signer_mismatch: "the card's principal is its signer",
  grantee_mismatch: "the card is the expected agent's",
  url_not_in_card: "the URL is a signed https interface",
  certificate_untrusted: "the certificate is trusted",
  wildcard_certificate: "the certificate is not a shared wildcard",
  host_mismatch: "the certificate is for the host",
  principal_mismatch: "the endpoint names no other principal",
  principal_unattested: "the endpoint attests its principal",
};

export async function sign(
  { key: keyPath, x5c, out }: { key: string; x5c?: string; out?: string },
  path: string,
): Promise<Outcome> {
  const key = readKey(keyPath);
  const certificates = x5c === undefined ? undefined : readCertificates(x5c);
  if (
    certificates &&
    !certificates[0]?.publicKey.equals(createPublicKey({ key: bareJwk(key) as JsonWebKey, format: "jwk" }))
  ) {
    throw new InputError(`the first certificate in ${x5c} is not for the key in ${keyPath}`);
  }
  const { signCard } = await import("../core/card/sign.js");
  const card = await signCard(
    readCard(path),
    key,
    certificates?.map(({ raw }) => raw.toString("base64")),
  );
  if (out !== undefined) writeFileSync(out, formatJson(card));
  return { yes: true, json: card, lines: [out === undefined ? formatJson(card).trimEnd() : `Wrote ${plain(out)}.`] };
}

export function digest(_: unknown, path: string): Outcome {
  const value = cardDigest(readCard(path));
  return { yes: true, json: { card_digest: value }, lines: [value] };
}

export async function check(options: ConfigOption & { principal?: string }, url: string): Promise<Outcome> {
  const config = await requireConfig(options);
  const { checkCard } = await import("./card-check.js");
  const report = await checkCard({
    url,
    principal: options.principal,
    config,
    bundle: await bundleFor(config),
    logger: warnings,
  });
  const lines = report.endpoints.flatMap((endpoint) => [
    `${endpoint.accepted ? paint("green", "ACCEPTED") : paint("red", "REFUSED")}  ${plain(`${endpoint.url} as ${endpoint.principal}`)}`,
    ...endpoint.checks.flatMap(({ code, status, message }) => [
      statusLine(status, CHECKS[code] ?? code),
      ...(message === undefined ? [] : [`${" ".repeat(15)}${code}: ${plain(message)}`]),
    ]),
  ]);
  return { yes: report.accepted, json: report, lines: [...lines, `Card digest: ${report.digest}`] };
}
