import { InputError } from "../core/base/errors.js";
import { readText } from "../core/base/files.js";
import type { ConnectionOptions } from "../sdk/client/connection.js";
import type { Config } from "../service/config/schema.js";
import { parseListen, urlOf } from "../service/listen/address.js";
import { requireConfig, type ConfigOption } from "./inputs.js";

export interface ServiceOptions extends ConfigOption {
  url?: string;
  tokenFile?: string;
  ca?: string;
}

/** The service and a token for it, from the options, the environment or the configuration. That is read only if needed. */
export async function findService(
  options: ServiceOptions,
  role: "decide" | "admin",
): Promise<ConnectionOptions & { config?: Config }> {
  const given = options.tokenFile === undefined ? process.env.HOPGATE_TOKEN : readText(options.tokenFile);
  const config = options.url === undefined || given === undefined ? await requireConfig(options) : undefined;
  const file = config?.clients.find(
    (client) => client.roles.includes(role) && client.token_file !== undefined,
  )?.token_file;
  const token = given ?? (file === undefined ? undefined : readText(file));
  if (token === undefined)
    throw new InputError(
      `this needs the token of a client with the role ${role}; give --token-file, or set HOPGATE_TOKEN`,
    );
  const url =
    options.url ?? urlOf(parseListen(process.env.HOPGATE_LISTEN ?? config?.listen ?? ""), config?.tls !== undefined);
  return { url, token, timeoutMs: 15_000, ca: options.ca === undefined ? undefined : readText(options.ca), config };
}
