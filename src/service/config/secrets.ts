import { InputError, messageOf } from "../../core/base/errors.js";
import { storeUrl } from "../state/config.js";
import { tokenHashesOf } from "../trust/clients.js";
import type { Config } from "./schema.js";

/** Only `serve` needs the secrets, so an auditor can use the configuration without them. */
export function resolveSecrets(config: Config): Config {
  const problems: string[] = [];
  const attempt = <T>(path: string, read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      problems.push(`${path}: ${messageOf(error)}`);
      return undefined;
    }
  };
  const owners = new Map<string, string>();
  const clients = config.clients.map((client, index) => {
    const digests = attempt(`clients[${index}]`, () => tokenHashesOf(client));
    for (const digest of new Set(digests)) {
      if (owners.has(digest))
        problems.push(`clients[${index}]: it has the same token as the client ${owners.get(digest)}`);
      owners.set(digest, client.id);
    }
    return { ...client, token_sha256: digests };
  });
  const store = attempt("store", () => storeUrl(config));
  if (problems.length > 0) throw new InputError(problems.join("\n"));
  return { ...config, clients, store };
}
