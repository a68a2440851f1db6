import { hash } from "node:crypto";
import { InputError, messageOf } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import type { ClientConfig, Config } from "./schema.js";

const MIN_TOKEN_LENGTH = 16;

export function hashToken(token: string): string {
  return hash("sha256", token, "hex");
}

function readSecret(file: string | undefined, variable: string | undefined): string | undefined {
  if (file !== undefined) return readText(file).trim();
  if (variable === undefined) return undefined;
  const value = process.env[variable]?.trim();
  if (!value) throw new InputError(`the environment variable ${variable} is not set`);
  return value;
}

/** The PostgreSQL URL, or undefined for the embedded store. */
export function storeUrl({ store, store_file: file, store_env: variable }: Config): string | undefined {
  const url = store ?? readSecret(file, variable);
  // The URL may hold a password, so the message does not repeat it.
  if (url !== undefined && !/^postgres(ql)?:\/\//.test(url)) throw new InputError("it must be a postgres:// URL");
  return url;
}

function tokenHash({ token_sha256: digest, token_file: file, token_env: variable }: ClientConfig): string {
  if (digest !== undefined) return digest.toLowerCase();
  const token = readSecret(file, variable) ?? "";
  if (token.length < MIN_TOKEN_LENGTH || !/^[!-~]+$/.test(token))
    throw new InputError(`the token must be at least ${MIN_TOKEN_LENGTH} printable ASCII characters, with no space`);
  return hashToken(token);
}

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
    const digest = attempt(`clients[${index}]`, () => tokenHash(client));
    if (digest !== undefined && owners.has(digest))
      problems.push(`clients[${index}]: it has the same token as the client ${owners.get(digest)}`);
    if (digest !== undefined) owners.set(digest, client.id);
    return { ...client, token_sha256: digest };
  });
  const store = attempt("store", () => storeUrl(config));
  if (problems.length > 0) throw new InputError(problems.join("\n"));
  return { ...config, clients, store };
}
