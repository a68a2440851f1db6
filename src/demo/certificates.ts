import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Certificate {
  cert: string;
  key: string;
  certFile: string;
  keyFile: string;
}

export const CA = ["basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign"];

/** The extensions of a TLS server's certificate with these subject alternative names. */
export function server(...names: string[]): string[] {
  return [
    "basicConstraints=critical,CA:false",
    "keyUsage=critical,digitalSignature",
    "extendedKeyUsage=serverAuth",
    `subjectAltName=${names.join(",")}`,
  ];
}

/** Makes a throwaway certificate with the openssl command. Without `issuer`, it signs itself. */
export function makeCertificate(
  directory: string,
  extensions: string[],
  issuer?: Certificate,
  signing = ["-days", "2"],
): Certificate {
  const name = randomUUID();
  const [keyFile, request, extensionFile, certFile] = ["key", "csr", "ext", "pem"].map((suffix) =>
    join(directory, `${name}.${suffix}`),
  ) as [string, string, string, string];
  const openssl = (...args: string[]): Buffer => execFileSync("openssl", args, { stdio: "pipe" });
  writeFileSync(extensionFile, extensions.join("\n"));
  openssl(
    "req",
    "-new",
    "-newkey",
    "ec",
    "-pkeyopt",
    "ec_paramgen_curve:P-256",
    "-nodes",
    "-subj",
    `/CN=${name}`,
    "-keyout",
    keyFile,
    "-out",
    request,
  );
  const signer = issuer ? ["-CA", issuer.certFile, "-CAkey", issuer.keyFile, "-CAcreateserial"] : ["-signkey", keyFile];
  openssl("x509", "-req", "-in", request, ...signer, ...signing, "-extfile", extensionFile, "-out", certFile);
  return { cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8"), certFile, keyFile };
}
