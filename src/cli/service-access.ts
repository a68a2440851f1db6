import { dirname, resolve } from "node:path";
import { InputError } from "../core/base/errors.js";
import { readText } from "../core/base/files.js";
import { isRecord, isStringArray } from "../core/base/json.js";
import { readYaml } from "../core/base/yaml.js";
import { DEFAULT_LISTEN } from "../core/listen/address.js";

/** What a configuration says of how to reach its service. */
export interface ServiceAccess {
  listen: string;
  hasTls: boolean;
  /** Of the clients that have one, in their order. */
  tokenFiles: { path: string; roles: string[] }[];
  /** The environment variables that hold its secrets. */
  secretVariables: string[];
}

/** The rest of the file is not checked. A service runs on through an edit that it rejects, and must still take a revocation. */
export function readServiceAccess(path: string): ServiceAccess {
  const { value } = readYaml(path, readText(path));
  const { listen = DEFAULT_LISTEN, tls, clients, store_env: storeVariable } = isRecord(value) ? value : {};
  if (typeof listen !== "string") throw new InputError(`${path}: listen must be host:port`);
  if (!Array.isArray(clients) || !clients.every(isRecord))
    throw new InputError(`${path}: clients must list the clients`);
  return {
    listen,
    hasTls: tls !== undefined,
    tokenFiles: clients.flatMap(({ token_file: file, roles }) =>
      typeof file === "string" && isStringArray(roles) ? [{ path: resolve(dirname(path), file), roles }] : [],
    ),
    secretVariables: [storeVariable, ...clients.map((client) => client.token_env)].filter(
      (name) => typeof name === "string",
    ),
  };
}
