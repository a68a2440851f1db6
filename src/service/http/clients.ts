import type { IncomingMessage } from "node:http";
import { InputError } from "../../core/base/errors.js";
import type { ClientConfig } from "../config/schema.js";
import { hashToken } from "../config/secrets.js";

export type Role = ClientConfig["roles"][number];

/** Tokens are looked up by their hash, so the time that a look-up takes says nothing about any token. */
export class Clients {
  readonly #byHash: Map<string | undefined, ClientConfig>;

  constructor(clients: readonly ClientConfig[]) {
    this.#byHash = new Map(clients.map((client) => [client.token_sha256, client]));
  }

  authenticate({ headers: { authorization = "" } }: IncomingMessage, role?: Role): ClientConfig {
    const token = /^bearer +(\S+)$/i.exec(authorization)?.[1];
    if (token === undefined)
      throw new InputError("The request needs the header Authorization: Bearer <a client's token>", 401);
    const client = this.#byHash.get(hashToken(token));
    if (!client) throw new InputError("The bearer token is not that of any client in the configuration", 401);
    if (role && !client.roles.includes(role))
      throw new InputError(`The client ${client.id} does not have the role ${role}`, 403);
    return client;
  }
}
