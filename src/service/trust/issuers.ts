import type { Issuer } from "../../core/chain/chain.js";
import { openKeySource, type KeyLogger } from "../../core/keys/key-source.js";
import type { Config } from "../config/schema.js";

export async function openIssuers(config: Config, logger: KeyLogger): Promise<Map<string, Issuer>> {
  const issuers = config.issuers.map(async (issuer): Promise<[string, Issuer]> => {
    const { iss, profile, algorithms, status_uris: statusUris } = issuer;
    return [iss, { iss, profile, algorithms, statusUris, keys: await openKeySource(issuer, logger) }];
  });
  return new Map(await Promise.all(issuers));
}
