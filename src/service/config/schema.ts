import type { Static, TOptional, TString } from "@sinclair/typebox";
import {
  anything,
  closed,
  flag,
  list,
  mapOf,
  number,
  object,
  oneOf,
  optional,
  raw,
  text,
  whole,
} from "../../core/base/schema.js";
import { ENDPOINT_CODES } from "../../core/policy/gates.js";

const name = (): TString => text({ minLength: 1 });
const optionalName = (): TOptional<TString> => optional(name());

const Pattern = text({ pattern: "^[^*]+\\*?$|^\\*$", description: "an exact name, or a prefix that ends in *" });
const ExactName = text({ pattern: "^[^*]+$", description: "one holder's exact name" });
const Constraint = raw<{ key: string }>({ type: "object" });
export const Narrow = object({ scopes: optional(list(name())), constraints: optional(list(Constraint)) }, closed);

const keyLocation = {
  jwks: optional(object({ keys: list(anything()) })),
  jwks_file: optionalName(),
  jwks_uri: optionalName(),
};

const Client = object(
  {
    id: name(),
    token_sha256: optional(text({ pattern: "^[0-9a-fA-F]{64}$", description: "the token's SHA-256 as 64 hex digits" })),
    token_file: optionalName(),
    token_env: optionalName(),
    roles: list(oneOf(["decide", "admin"])),
    enforcer: flag({ default: false }),
    acts_for: list(Pattern, { default: [] }),
    narrow: optional(Narrow),
  },
  closed,
);

const Issuer = object(
  {
    iss: name(),
    profile: oneOf(["intersect-v1", "adc-04", "adc-01"], { default: "intersect-v1" }),
    ...keyLocation,
    algorithms: list(oneOf(["Ed25519", "EdDSA", "ES256", "RS256", "PS256", "HS256"]), {
      minItems: 1,
      default: ["Ed25519", "EdDSA", "ES256"],
    }),
    principals: optional(list(Pattern)),
    scopes: optional(list(name())),
    ctx: mapOf(Pattern, { default: {} }),
    status_uris: list(name(), { default: [] }),
  },
  closed,
);

const EndpointException = object(
  {
    principal: ExactName,
    url: name(),
    expires: name(),
    waive: list(oneOf(ENDPOINT_CODES), { minItems: 1 }),
    reason: name(),
  },
  closed,
);

export const ConfigSchema = object(
  {
    version: oneOf([1], { default: 1 }),
    listen: text({ default: "127.0.0.1:8181" }),
    tls: optional(object({ cert_file: name(), key_file: name() }, closed)),
    workers: raw<number | "auto">({
      type: ["integer", "string"],
      minimum: 1,
      maximum: 256,
      pattern: "^auto$",
      description: "a number or auto",
      default: 1,
    }),
    log_level: oneOf(["debug", "info", "warn", "error", "silent"], { default: "info" }),
    state_dir: text({ minLength: 1, default: "./state" }),
    store: optionalName(),
    store_file: optionalName(),
    store_env: optionalName(),
    store_id: optionalName(),
    decision_log: object(
      {
        max_file_mb: number({ exclusiveMinimum: 0, maximum: 1024, default: 64 }),
        retention_days: optional(number({ exclusiveMinimum: 0 })),
        mask: list(text({ pattern: "^[^*]*[\\p{L}\\p{N}][^*]*$", description: "a member's name, with no *" }), {
          default: [],
        }),
      },
      { ...closed, default: {} },
    ),
    policy_dir: optionalName(),
    policy_bundle: optionalName(),
    clock_tolerance_s: whole({ minimum: 0, maximum: 3600, default: 5 }),
    revocation_quota: whole({ minimum: 0, default: 1000 }),
    clients: list(Client),
    issuers: list(Issuer, { minItems: 1 }),
    agents: list(object({ id: ExactName, ...keyLocation }, closed), { default: [] }),
    arguments: mapOf(list(name()), { default: {} }),
    local_agents: list(Pattern, { default: [] }),
    local_hosts: list(name(), { default: ["localhost", "127.0.0.0/8", "::1/128"] }),
    filesystem_roots: list(name(), { default: [] }),
    zones: mapOf(list(name()), { default: {} }),
    card_signers: list(object({ principal: name(), ...keyLocation }, closed), { default: [] }),
    federations: list(object({ ca_file: name(), principals: list(Pattern, { minItems: 1 }) }, closed), { default: [] }),
    tls_ca_files: list(name(), { default: [] }),
    endpoint_exceptions: list(EndpointException, { default: [] }),
    time_zones: list(name(), { default: [] }),
  },
  closed,
);

export type Config = Static<typeof ConfigSchema>;
export type ClientConfig = Config["clients"][number];
