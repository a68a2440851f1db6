import { Type, type Static, type TOptional, type TSchema, type TString, type TUnsafe } from "@sinclair/typebox";
import { ENDPOINT_CODES } from "../policy/gates.js";

const closed = { additionalProperties: false };
const oneOf = <const T extends string>(values: readonly T[], options: object = {}): TUnsafe<T> => Type.Unsafe<T>({ enum: values, ...options });
const text = (): TString => Type.String({ minLength: 1 });
const optionalText = (): TOptional<TString> => Type.Optional(text());
export const mapOf = <T extends TSchema>(value: T, options: object = {}): TUnsafe<Record<string, Static<T>>> =>
  Type.Unsafe({ type: "object", additionalProperties: value, ...options });

const Pattern = Type.String({ pattern: "^[^*]+\\*?$|^\\*$", description: "an exact name, or a prefix that ends in *" });
const Constraint = Type.Unsafe<{ key: string }>({ type: "object" });
export const Narrow = Type.Object({ scopes: Type.Optional(Type.Array(text())), constraints: Type.Optional(Type.Array(Constraint)) }, closed);

const keyLocation = {
  jwks: Type.Optional(Type.Object({ keys: Type.Array(Type.Unknown()) })),
  jwks_file: optionalText(),
  jwks_uri: optionalText(),
};

const Client = Type.Object(
  {
    id: text(),
    token_sha256: Type.Optional(Type.String({ pattern: "^[0-9a-fA-F]{64}$", description: "the token's SHA-256 as 64 hex digits" })),
    token_file: optionalText(),
    token_env: optionalText(),
    roles: Type.Array(oneOf(["decide", "admin"])),
    enforcer: Type.Boolean({ default: false }),
    acts_for: Type.Array(Pattern, { default: [] }),
    narrow: Type.Optional(Narrow),
  },
  closed,
);

const Issuer = Type.Object(
  {
    iss: text(),
    profile: oneOf(["intersect-v1", "adc-04", "adc-01"], { default: "intersect-v1" }),
    ...keyLocation,
    algorithms: Type.Array(oneOf(["Ed25519", "EdDSA", "ES256", "RS256", "PS256", "HS256"]), { minItems: 1, default: ["Ed25519", "EdDSA", "ES256"] }),
    principals: Type.Optional(Type.Array(Pattern)),
    scopes: Type.Optional(Type.Array(text())),
    ctx: mapOf(Pattern, { default: {} }),
    status_uris: Type.Array(text(), { default: [] }),
  },
  closed,
);

const EndpointException = Type.Object(
  {
    principal: Type.String({ pattern: "^[^*]+$", description: "one holder's exact name" }),
    url: text(),
    expires: text(),
    waive: Type.Array(oneOf(ENDPOINT_CODES), { minItems: 1 }),
    reason: text(),
  },
  closed,
);

export const ConfigSchema = Type.Object(
  {
    version: Type.Unsafe<1>({ enum: [1], default: 1 }),
    listen: Type.String({ default: "127.0.0.1:8181" }),
    tls: Type.Optional(Type.Object({ cert_file: text(), key_file: text() }, closed)),
    workers: Type.Unsafe<number | "auto">({ type: ["integer", "string"], minimum: 1, maximum: 256, pattern: "^auto$", description: "a number or auto", default: 1 }),
    log_level: oneOf(["debug", "info", "warn", "error", "silent"], { default: "info" }),
    state_dir: Type.String({ minLength: 1, default: "./state" }),
    store: optionalText(),
    store_file: optionalText(),
    store_env: optionalText(),
    decision_log: Type.Object(
      { max_file_mb: Type.Number({ exclusiveMinimum: 0, maximum: 1024, default: 64 }), retention_days: Type.Optional(Type.Number({ exclusiveMinimum: 0 })) },
      { ...closed, default: {} },
    ),
    policy_dir: optionalText(),
    policy_bundle: optionalText(),
    clock_tolerance_s: Type.Integer({ minimum: 0, maximum: 3600, default: 5 }),
    revocation_quota: Type.Integer({ minimum: 0, default: 1000 }),
    clients: Type.Array(Client),
    issuers: Type.Array(Issuer, { minItems: 1 }),
    arguments: mapOf(Type.Array(text()), { default: {} }),
    local_agents: Type.Array(Pattern, { default: [] }),
    local_hosts: Type.Array(text(), { default: ["localhost", "127.0.0.0/8", "::1/128"] }),
    filesystem_roots: Type.Array(text(), { default: [] }),
    zones: mapOf(Type.Array(text()), { default: {} }),
    card_signers: Type.Array(Type.Object({ principal: text(), ...keyLocation }, closed), { default: [] }),
    federations: Type.Array(Type.Object({ ca_file: text(), principals: Type.Array(Pattern, { minItems: 1 }) }, closed), { default: [] }),
    tls_ca_files: Type.Array(text(), { default: [] }),
    endpoint_exceptions: Type.Array(EndpointException, { default: [] }),
    time_zones: Type.Array(text(), { default: [] }),
  },
  closed,
);

export type Config = Static<typeof ConfigSchema>;
export type ClientConfig = Config["clients"][number];
