import { decodeJwt } from "jose/jwt/decode";
import { jwtVerify } from "jose/jwt/verify";
import { download } from "../../core/base/download.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError, messageOf, quote, Unavailable } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import { decodeJws, type DecodedJws } from "../../core/keys/jws.js";
import { openKeySource, openPublishedKeys, type KeyLogger, type KeySource } from "../../core/keys/key-source.js";
import { ASYMMETRIC_ALGORITHMS, keysNamed, type VerifyingKey } from "../../core/keys/verifying-key.js";
import { requireSafeForKeys } from "../../core/runtime/config-checks.js";
import { hasOwnKeys, type ProviderConfig } from "./config.js";
import { LoginRefused } from "./request.js";

/** Providers ask not to be polled more often. */
const REFRESH_S = 300;
const MAX_TOKEN_LENGTH = 64 << 10;

/** A person, in a provider's verified words. */
export interface Subject {
  provider: ProviderConfig;
  claims: Record<string, unknown> & { iat: number; exp: number };
  /** Of what was signed, since a signature can be respelt. */
  digest: string;
}

async function discoverKeys(iss: string): Promise<string> {
  const url = `${iss.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const found: unknown = JSON.parse(await download(url, { maxBytes: 1 << 20, timeoutMs: 2000 }));
  if (!isRecord(found) || found.issuer !== iss || typeof found.jwks_uri !== "string")
    throw new InputError(`${url} must have that very issuer, and a jwks_uri`);
  requireSafeForKeys(found.jwks_uri);
  return found.jwks_uri;
}

function openKeys(provider: ProviderConfig, logger: KeyLogger): Promise<KeySource> {
  const { iss, jwks_refresh_s: refreshSeconds = REFRESH_S } = provider;
  return hasOwnKeys(provider)
    ? openKeySource({ ...provider, jwks_refresh_s: refreshSeconds }, logger)
    : openPublishedKeys(iss, () => discoverKeys(iss), refreshSeconds, logger);
}

const refused = (cause: string): LoginRefused => new LoginRefused("invalid_grant", `The subject token ${cause}`);

function decode(token: string): DecodedJws & { iss: unknown } {
  try {
    if (token.length > MAX_TOKEN_LENGTH) throw new InputError("it is too long");
    return { ...decodeJws(token), iss: decodeJwt(token).iss };
  } catch (error) {
    throw refused(`is not a JWT that can be read: ${messageOf(error)}`);
  }
}

function candidates(keys: KeySource, { header: { kid }, alg }: DecodedJws): VerifyingKey[] {
  const named = typeof kid === "string" ? keysNamed(keys.current(), kid) : keys.current();
  return named.filter(({ algorithms }) => algorithms.includes(alg));
}

/** The identity providers whose tokens can be exchanged. */
export class Providers {
  private constructor(
    private readonly byName: ReadonlyMap<unknown, { provider: ProviderConfig; keys: KeySource }>,
    private readonly toleranceSeconds: number,
  ) {}

  static async open(
    providers: readonly ProviderConfig[],
    toleranceSeconds: number,
    logger: KeyLogger,
  ): Promise<Providers> {
    const opened = providers.map(
      async (provider) => [provider.iss, { provider, keys: await openKeys(provider, logger) }] as const,
    );
    return new Providers(new Map(await Promise.all(opened)), toleranceSeconds);
  }

  async verify(token: string): Promise<Subject> {
    const jws = decode(token);
    const { provider, keys } = this.byName.get(jws.iss) ?? {};
    if (!provider || !keys) throw refused(`is from ${quote(jws.iss)}, which is not one of login.providers`);
    if (candidates(keys, jws).length === 0) await keys.refresh?.();
    if (keys.current().length === 0)
      throw new Unavailable("The identity provider's keys cannot be had; try again shortly");
    let cause = "its provider has no such key";
    for (const { jwk } of candidates(keys, jws)) {
      const verified = await jwtVerify(token, jwk, {
        algorithms: ASYMMETRIC_ALGORITHMS,
        issuer: provider.iss,
        audience: provider.audience,
        requiredClaims: ["sub", "iat", "exp"],
        clockTolerance: this.toleranceSeconds,
      }).catch((error: unknown) => (error as Error).message);
      if (typeof verified === "string") {
        cause = verified;
        continue;
      }
      const subject = { provider, claims: verified.payload as Subject["claims"], digest: sha256(jws.signingInput) };
      this.#requireLogin(subject);
      return subject;
    }
    throw refused(`does not verify: ${cause}`);
  }

  close(): void {
    for (const { keys } of this.byName.values()) keys.close?.();
  }

  /** What a signature and an audience leave open. */
  #requireLogin({ provider, claims: { iat, exp, aud, azp, events, cnf } }: Subject): void {
    if (now() >= exp || iat > now() + this.toleranceSeconds) throw refused("has expired, or is dated in the future");
    if (events !== undefined) throw refused("reports an event, such as a logout, and is no login");
    if (cnf !== undefined) throw refused("is bound to a key, whose proof cannot be checked here");
    const hasOtherAudience = [aud].flat().some((name) => !provider.audience.includes(name as string));
    if (hasOtherAudience && azp !== undefined && !provider.audience.includes(azp as string))
      throw refused("was issued to another application, as its azp says");
  }
}
