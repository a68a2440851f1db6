import { hash } from "node:crypto";
import type { Static } from "@sinclair/typebox";
import { InputError } from "../../core/base/errors.js";
import { closed, flag, list, object, oneOf, optional, raw, whole } from "../../core/base/schema.js";
import { parseIsoTime } from "../../core/base/time.js";
import { parseNarrow } from "../../core/grant/narrow.js";
import type { Checks } from "../../core/runtime/config-checks.js";
import { RateLimit } from "./rate-limit.js";
import { filePath, name, NarrowSchema, optionalName, Pattern } from "../../core/runtime/config-types.js";
import { readSecret, tokensIn } from "../../core/runtime/secret.js";

const Digest = { type: "string", pattern: "^[0-9a-fA-F]{64}$", description: "the token's SHA-256 as 64 hex digits" };

const Client = object(
  {
    id: name(),
    token_sha256: optional(
      raw<string | string[]>({ ...Digest, type: ["string", "array"], items: Digest, minItems: 1 }),
    ),
    token_file: optional(filePath()),
    token_env: optionalName(),
    roles: list(oneOf(["decide", "admin", "approver"])),
    enforcer: flag({ default: false }),
    acts_for: list(Pattern, { default: [] }),
    approves_for: optional(list(Pattern)),
    narrow: optional(NarrowSchema),
    observe_until: optionalName(),
    max_requests_per_s: optional(whole({ minimum: 1 })),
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
    // Not Unix seconds: milliseconds that were taken for them would leave a client unenforced for ever.
    if (client.observe_until !== undefined)
      checks.attempt(["clients", index, "observe_until"], () => parseIsoTime(client.observe_until as string));
    if (client.narrow)
      checks.attempt(["clients", index, "narrow"], () => parseNarrow(client.narrow ?? {}, "intersect-v1"));
  }
}

const MIN_TOKEN_LENGTH = 16;

export function hashToken(token: string): string {
  return hash("sha256", token, "hex");
}

export function tokenHashesOf({
  token_sha256: digests,
  token_file: file,
  token_env: variable,
}: ClientConfig): string[] {
  if (digests !== undefined) return [digests].flat().map((digest) => digest.toLowerCase());
  return tokensIn(readSecret(file, variable) ?? "").map((token) => {
    if (token.length < MIN_TOKEN_LENGTH || !/^[!-~]+$/.test(token))
      throw new InputError(`the token must be at least ${MIN_TOKEN_LENGTH} printable ASCII characters, with no space`);
    return hashToken(token);
  });
}

export type Role = ClientConfig["roles"][number];

/** Tokens are looked up by their hash, so the time that a look-up takes says nothing about any token. */
export class Clients {
  readonly #byHash: Map<string | undefined, ClientConfig>;
  readonly #rates = new Map<string, RateLimit>();

  constructor(clients: readonly ClientConfig[]) {
    this.#byHash = new Map(clients.flatMap((client) => [client.token_sha256].flat().map((hash) => [hash, client])));
    for (const { id, max_requests_per_s: rate } of clients)
      if (rate !== undefined) this.#rates.set(id, new RateLimit(rate));
  }

  authenticate(token: string, role?: Role): ClientConfig {
    const client = this.#byHash.get(hashToken(token));
    if (!client) throw new InputError("The bearer token is not that of any client in the configuration", 401);
    if (role && !client.roles.includes(role))
      throw new InputError(`The client ${client.id} does not have the role ${role}`, 403);
    return client;
  }

  /** Counts a request toward the client's limit, if it has one. */
  charge({ id, max_requests_per_s: rate }: ClientConfig): void {
    if (rate !== undefined && this.#rates.get(id)?.take() === false)
      throw new InputError(
        `The client ${id} may make ${rate} requests a second; slow down, or raise its max_requests_per_s`,
        429,
      );
  }
}
