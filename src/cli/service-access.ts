import { dirname, resolve } from "node:path";
import { InputError } from "../core/base/errors.js";
import { readText } from "../core/base/files.js";
import { isRecord, isStringArray } from "../core/base/json.js";
import { readYaml } from "../core/base/yaml.js";
import { DEFAULT_LISTEN } from "../core/listen/address.js";

/** What a configuration says of how to reach its service. */
export interface ServiceAccess {
  listen: string;
  /** Its certificate, if it has TLS. */
  certificateFile: string | undefined;
  /** Of the clients that have one, in their order. */
  tokenFiles: { path: string; roles: string[]; actsFor: unknown[] }[];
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
  const certificate = isRecord(tls) ? tls.cert_file : undefined;
  if (tls !== undefined && typeof certificate !== "string") throw new InputError(`${path}: tls needs a cert_file`);
  const beside = (file: string): string => resolve(dirname(path), file);
  return {
    listen,
    certificateFile: typeof certificate === "string" ? beside(certificate) : undefined,
    tokenFiles: clients.flatMap(({ token_file: file, roles, acts_for: names }) =>
      typeof file === "string" && isStringArray(roles) ? [{ path: beside(file), roles, actsFor: [names].flat() }] : [],
    ),
    secretVariables: [storeVariable, ...clients.map((client) => client.token_env)].filter(
      (name) => typeof name === "string",
    ),
  };
}
