import type { Jwk } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import type { Issuer } from "../../core/keys/issuer.js";
import { hasKey, type KeyLogger } from "../../core/keys/key-source.js";
import { readKey } from "../../core/keys/parse-keys.js";
import { thumbprintOf } from "../../core/keys/verifying-key.js";
import type { LoginConfig } from "./config.js";
import { Providers } from "./providers.js";

/** What the service needs to turn a login into a root. */
export interface Login extends Pick<LoginConfig, "issuer" | "grants"> {
  key: Jwk;
  providers: Providers;
}

export async function openLogin(
  { issuer, grants, key_file: keyFile, providers }: LoginConfig,
  issuers: ReadonlyMap<string, Issuer>,
  toleranceSeconds: number,
  logger: KeyLogger,
): Promise<Login> {
  const key = readKey(keyFile);
  const published = issuers.get(issuer)?.keys;
  // Keys at a URL may only be out of reach just now, and each root is verified before it is given out.
  if (key.d === undefined || (!published?.refresh && !hasKey(published, thumbprintOf(key))))
    throw new InputError(`login.key_file must be the private half of one of the keys of ${issuer}`);
  return { issuer, grants, key, providers: await Providers.open(providers, toleranceSeconds, logger) };
}
