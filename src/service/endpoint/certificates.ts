import { X509Certificate } from "node:crypto";
import { InputError, withSubject } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import { pemBlocks } from "../../core/keys/parse-keys.js";

export function parseCertificates(pem: string): X509Certificate[] {
  const blocks = pemBlocks(pem).filter((block) => block.startsWith("-----BEGIN CERTIFICATE-----"));
  if (blocks.length === 0) throw new InputError("it holds no PEM certificate");
  return blocks.map((block, index) =>
    withSubject(`certificate ${index} cannot be read`, () => new X509Certificate(block)),
  );
}

export function readCertificates(path: string): X509Certificate[] {
  const text = readText(path);
  return withSubject(path, () => parseCertificates(text));
}

/** Node writes a name that holds a comma or a quote as a JSON string with those escaped, so the list splits safely. */
export function uriNamesOf({ subjectAltName = "" }: X509Certificate): string[] {
  const names = subjectAltName
    .split(", ")
    .filter((entry) => entry.startsWith("URI:"))
    .map((entry) => entry.slice("URI:".length));
  return names.map((name) => (name.startsWith('"') ? (JSON.parse(name) as string) : name));
}

/** The common name is never consulted. */
export function matchHost(certificate: X509Certificate, host: string): "exact" | "wildcard" | "none" {
  if (/^\[|^[\d.]+$/.test(host)) return certificate.checkIP(host.replace(/[[\]]/g, "")) ? "exact" : "none";
  if (certificate.checkHost(host, { wildcards: false, subject: "never" })) return "exact";
  return certificate.checkHost(host, { subject: "never" }) ? "wildcard" : "none";
}
