import { promisify } from "node:util";
import { inflate } from "node:zlib";
import { download } from "../../core/base/download.js";
import { codeOf } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import type { Issuer } from "../../core/keys/issuer.js";
import { decodeTypedJwt } from "../../core/keys/jws.js";
import { findSigner } from "../../core/keys/verify-signature.js";
import { keysNamed } from "../../core/keys/verifying-key.js";

const LIMITS = { maxBytes: 2 << 20, timeoutMs: 3000, headers: { accept: "application/statuslist+jwt" } };
const MAX_INFLATED_BYTES = 8 << 20;
/** For a list that gives no `ttl`. */
const DEFAULT_TTL_S = 60;

export interface StatusList {
  readonly bytes: Buffer;
  readonly bits: number;
  /** The thumbprint of the issuer's key that signed it. */
  readonly signer: string;
  readonly issuedAt: number;
  readonly fetchedAt: number;
  readonly validUntil: number;
}

/** Fetches and verifies a Token Status List in JWT form. */
export async function fetchStatusList(uri: string, issuer: Issuer, toleranceS: number): Promise<StatusList> {
  const fetchedAt = now();
  const compact = (await download(uri, LIMITS)).trim();
  const jwt = decodeTypedJwt(compact, "statuslist+jwt");
  const { header } = jwt;
  const keys = issuer.keys.current();
  const signer = await findSigner(
    jwt,
    typeof header.kid === "string" ? keysNamed(keys, header.kid) : keys,
    issuer.algorithms,
  );
  const { iss = issuer.iss, iat, nbf = 0, exp = Infinity, ttl = DEFAULT_TTL_S, status_list: list } = jwt.claims;
  if (!signer || iss !== issuer.iss) throw new Error("it is not signed by the chain's issuer");
  if (jwt.claims.sub !== uri) throw new Error("its subject is not the URI that it was fetched from");
  if (typeof exp !== "number" || typeof ttl !== "number" || ttl <= 0)
    throw new Error("its exp and ttl must be positive numbers");
  if (typeof iat !== "number" || typeof nbf !== "number") throw new Error("its iat and nbf must be numbers");
  if (exp + toleranceS < now()) throw new Error("its exp is in the past");
  if (Math.max(iat, nbf) - toleranceS > now()) throw new Error("its iat or nbf is in the future");
  if (!isRecord(list) || typeof list.lst !== "string" || ![1, 2, 4, 8].includes(list.bits as number))
    throw new Error("its status_list must have lst, and bits of 1, 2, 4 or 8");
  const bytes = await promisify(inflate)(Buffer.from(list.lst, "base64url"), {
    maxOutputLength: MAX_INFLATED_BYTES,
  }).catch((error: unknown) => {
    throw new Error(
      codeOf(error) === "ERR_BUFFER_TOO_LARGE"
        ? `it inflates to more than ${MAX_INFLATED_BYTES} bytes`
        : "its lst is not zlib data",
    );
  });
  return {
    bytes,
    bits: list.bits as number,
    signer: signer.thumbprint,
    issuedAt: iat,
    fetchedAt,
    validUntil: Math.min(exp, fetchedAt + ttl),
  };
}

/** Entries are packed from the least significant bit. Undefined beyond the list's end. */
export function statusAt({ bytes, bits }: StatusList, index: number): number | undefined {
  const byte = bytes[Math.floor((index * bits) / 8)];
  return byte === undefined ? undefined : (byte >> ((index * bits) % 8)) & ((1 << bits) - 1);
}
