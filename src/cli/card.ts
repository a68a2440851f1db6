import { createPublicKey, type JsonWebKey } from "node:crypto";
import { writeFileSync } from "node:fs";
import { InputError } from "../core/base/errors.js";
import { cardDigest } from "../core/card/digest.js";
import { readKey } from "../core/keys/parse-keys.js";
import { bareJwk } from "../core/keys/verifying-key.js";
import { ENDPOINT_CHECKS } from "../core/policy/gates.js";
import { readCertificates } from "../service/endpoint/certificates.js";
import { formatJson, readCard, requireConfig, type ConfigOption } from "./inputs.js";
import { paint, printable, statusLine, warnings, type Outcome } from "./output.js";
import { bundleFor } from "./policy-source.js";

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
  const card = await signCard(readCard(path), key, { x5c: certificates?.map(({ raw }) => raw.toString("base64")) });
  if (out !== undefined) writeFileSync(out, formatJson(card));
  return {
    yes: true,
    json: card,
    lines: [out === undefined ? formatJson(card).trimEnd() : `Wrote ${printable(out)}.`],
  };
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
    `${endpoint.accepted ? paint("green", "ACCEPTED") : paint("red", "REFUSED")}  ${printable(`${endpoint.url} as ${endpoint.principal}`)}`,
    ...endpoint.checks.flatMap(({ code, status, message }) => [
      statusLine(status, ENDPOINT_CHECKS.find((entry) => entry.code === code)?.title ?? code),
      ...(message === undefined ? [] : [`${" ".repeat(15)}${code}: ${printable(message)}`]),
    ]),
  ]);
  return { yes: report.accepted, json: report, lines: [...lines, `Card digest: ${report.digest}`] };
}
