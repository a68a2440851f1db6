import { hash } from "node:crypto";
import type { Static } from "@sinclair/typebox";
import { InputError } from "../../core/base/errors.js";
import { closed, flag, list, object, oneOf, optional, text, whole } from "../../core/base/schema.js";
import { parseNarrow } from "../../core/grant/narrow.js";
import type { Checks } from "../../core/runtime/config-checks.js";
import { filePath, name, NarrowSchema, optionalName, Pattern } from "../../core/runtime/config-types.js";
import { readSecret } from "../../core/runtime/secret.js";

const Client = object(
  {
    id: name(),
    token_sha256: optional(text({ pattern: "^[0-9a-fA-F]{64}$", description: "the token's SHA-256 as 64 hex digits" })),
    token_file: optional(filePath()),
    token_env: optionalName(),
    roles: list(oneOf(["decide", "admin", "approver"])),
    enforcer: flag({ default: false }),
    acts_for: list(Pattern, { default: [] }),
    approves_for: optional(list(Pattern)),
    narrow: optional(NarrowSchema),
  },
  closed,
);

export const ClientsSection = object({ clients: list(Client), revocation_quota: whole({ minimum: 0, default: 1000 }) });

export type ClientConfig = Static<typeof Client>;

export function checkClients({ clients = [] }: Partial<Static<typeof ClientsSection>>, checks: Checks): void {
  checks.distinct(
    "clients",
    "id",
    clients.map(({ id }) => id),
  );
  for (const [index, client] of clients.entries()) {
    checks.exactlyOne(["clients", index], client, ["token_sha256", "token_file", "token_env"]);
    const pattern = client.acts_for.findIndex((name) => name.endsWith("*"));
    if (pattern >= 0 && !client.enforcer)
      checks.add(
        ["clients", index, "acts_for", pattern],
        "is a pattern, which only a client with enforcer: true may have; name the agent exactly",
      );
    if (client.narrow)
      checks.attempt(["clients", index, "narrow"], () => parseNarrow(client.narrow ?? {}, "intersect-v1"));
  }
}

const MIN_TOKEN_LENGTH = 16;

export function hashToken(token: string): string {
  return hash("sha256", token, "hex");
}

export function tokenHashOf({ token_sha256: digest, token_file: file, token_env: variable }: ClientConfig): string {
  if (digest !== undefined) return digest.toLowerCase();
  const token = readSecret(file, variable) ?? "";
  if (token.length < MIN_TOKEN_LENGTH || !/^[!-~]+$/.test(token))
    throw new InputError(`the token must be at least ${MIN_TOKEN_LENGTH} printable ASCII characters, with no space`);
  return hashToken(token);
}

export type Role = ClientConfig["roles"][number];

/** Tokens are looked up by their hash, so the time that a look-up takes says nothing about any token. */
export class Clients {
  readonly #byHash: Map<string | undefined, ClientConfig>;

  constructor(clients: readonly ClientConfig[]) {
    this.#byHash = new Map(clients.map((client) => [client.token_sha256, client]));
  }

  authenticate(token: string, role?: Role): ClientConfig {
    const client = this.#byHash.get(hashToken(token));
    if (!client) throw new InputError("The bearer token is not that of any client in the configuration", 401);
    if (role && !client.roles.includes(role))
      throw new InputError(`The client ${client.id} does not have the role ${role}`, 403);
    return client;
  }
}
