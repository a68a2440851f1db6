import { X509Certificate } from "node:crypto";
import type { Static } from "@sinclair/typebox";
import { isLoopback } from "../../core/base/download.js";
import { InputError } from "../../core/base/errors.js";
import { readText } from "../../core/base/files.js";
import { readHeadersFile } from "../../core/base/headers-file.js";
import type { Path, Problem } from "../../core/base/schema-errors.js";
import { closed, flag, list, mapOf, object, oneOf, optional, text, whole } from "../../core/base/schema.js";
import { parseConstraints, requireKnownTypes } from "../../core/grant/constraint.js";
import { parseNarrow } from "../../core/grant/narrow.js";
import { readKey } from "../../core/keys/parse-keys.js";
import { parseListen, urlOf } from "../../core/listen/address.js";
import { ListenSection } from "../../core/listen/config.js";
import { Checks, requireHttp } from "../../core/runtime/config-checks.js";
import { loadConfigFile } from "../../core/runtime/config-file.js";
import { ExactName, filePath, name, NarrowSchema, optionalName } from "../../core/runtime/config-types.js";
import { readSecret } from "../../core/runtime/secret.js";
import { listedHost } from "../../sdk/guard/webhooks.js";
import { loadToolMap, SHIPPED_MAPS } from "../../sdk/mcp/tool-map.js";
import { createDialer, type DialerOptions } from "../../sdk/transport/pinned-connection.js";

const DAY_S = 86_400;
const optionalFile = (): ReturnType<typeof optionalName> => optional(filePath());

const PeerSchema = object(
  {
    url: name(),
    to: ExactName,
    scopes: list(name()),
    constraints: NarrowSchema.properties.constraints,
    ctx: optional(mapOf(text())),
    ttl_s: optional(whole({ minimum: 1, maximum: DAY_S })),
    headers_file: optionalFile(),
    ca_file: optionalFile(),
    cert_file: optionalFile(),
    key_file: optionalFile(),
  },
  closed,
);

const McpServerSchema = object(
  {
    command: optional(list(text(), { minItems: 1 })),
    url: optionalName(),
    headers_file: optionalFile(),
    tools: filePath({ mayBeOneOf: SHIPPED_MAPS }),
    timeout_s: whole({ minimum: 1, maximum: DAY_S, default: 600 }),
  },
  closed,
);

export const SidecarSchema = object(
  {
    version: oneOf([1], { default: 1 }),
    service: object(
      { url: name(), token_file: optionalFile(), token_env: optionalName(), ca_file: optionalFile() },
      closed,
    ),
    agent: object({ id: ExactName, key_file: filePath(), card_key_file: optionalFile(), url: name() }, closed),
    listen: text({ default: "127.0.0.1:4100" }),
    outbound: text({ default: "127.0.0.1:4101" }),
    public_url: optionalName(),
    tls: ListenSection.properties.tls,
    certificate_file: optionalFile(),
    peers: mapOf(PeerSchema, { default: {} }),
    mcp: mapOf(McpServerSchema, { default: {} }),
    narrow: optional(NarrowSchema),
    scopes: optional(list(name())),
    login: flag({ default: false }),
    webhook_hosts: list(name(), { default: [] }),
    filesystem_roots: optional(list(filePath())),
    approval_wait_s: whole({ minimum: 0, maximum: DAY_S, default: 0 }),
    max_tasks: whole({ minimum: 1, maximum: 10_000, default: 10_000 }),
    max_message_mb: whole({ minimum: 1, maximum: 128, default: 8 }),
    drain_s: whole({ minimum: 0, maximum: DAY_S, default: 20 }),
    state_dir: filePath({ default: "sidecar-state" }),
    log_level: oneOf(["debug", "info", "warn", "error", "silent"], { default: "info" }),
  },
  closed,
);

export type SidecarConfig = Static<typeof SidecarSchema>;
export type PeerConfig = Static<typeof PeerSchema>;
export type McpServerConfig = Static<typeof McpServerSchema>;

export const loadSidecarConfig = (path: string): SidecarConfig => loadConfigFile(path, SidecarSchema, checkSidecar);

export const readIfGiven = (path: string | undefined): string | undefined => path && readText(path);
export const headersIn = ({ headers_file: path }: { headers_file?: string }): Record<string, string> =>
  path === undefined ? {} : readHeadersFile(path);

export const dialerOptionsOf = (peer: PeerConfig): DialerOptions => ({
  ca: readIfGiven(peer.ca_file),
  cert: readIfGiven(peer.cert_file),
  key: readIfGiven(peer.key_file),
});

function requirePlainUrl(given: string): void {
  const { username, password, hash } = requireHttp(given.replace(/\/\/[^/]*@/, "//user@"));
  if (username || password || hash) throw new InputError("it must have no credentials and no fragment");
}

function requirePrivateKey(path: string): void {
  if (readKey(path).d === undefined) throw new InputError("it is a public key, and the sidecar signs with it");
}

function checkMembers(
  checks: Checks,
  path: Path,
  owner: object,
  readers: Record<string, (value: string) => unknown>,
): void {
  for (const [member, value] of Object.entries(owner)) {
    if (Object.hasOwn(readers, member)) checks.attempt([...path, member], () => readers[member]?.(value as string));
  }
}

const readCertificate = (path: string): unknown => new X509Certificate(readText(path));

function checkGrant({ scopes, constraints }: Pick<Partial<PeerConfig>, "scopes" | "constraints">): void {
  parseNarrow({ scopes, constraints }, "intersect-v1");
  requireKnownTypes(parseConstraints(constraints, "intersect-v1"));
}

function checkAddresses(config: Partial<SidecarConfig>, checks: Checks): void {
  const { listen, outbound, public_url: publicUrl } = config;
  if (publicUrl !== undefined) checks.attempt(["public_url"], () => requirePlainUrl(publicUrl));
  if (listen !== undefined)
    checks.attempt(["listen"], () => {
      if (["0.0.0.0", "::"].includes(parseListen(listen).host) && publicUrl === undefined)
        throw new InputError("it is every address, so the card needs public_url, where other agents reach it");
    });
  if (outbound !== undefined)
    checks.attempt(["outbound"], () => {
      const address = parseListen(outbound);
      if (["0.0.0.0", "::"].includes(address.host) || !isLoopback(new URL(urlOf(address, false))))
        throw new InputError("it must be on loopback, since whoever reaches it acts under the running tasks");
    });
}

function checkSidecar(config: Partial<SidecarConfig>): Problem[] {
  const checks = new Checks();
  const { service, agent, narrow, scopes, peers = {}, mcp = {} } = config;
  checkAddresses(config, checks);
  checkMembers(checks, [], config, { certificate_file: readCertificate });
  checks.each(["webhook_hosts"], config.webhook_hosts, listedHost);
  if (narrow) checks.attempt(["narrow"], () => checkGrant(narrow));
  if (scopes) checks.attempt(["scopes"], () => checkGrant({ scopes }));
  if (service) {
    checks.exactlyOne(["service"], service, ["token_file", "token_env"]);
    checkMembers(checks, ["service"], service, { url: requirePlainUrl, ca_file: readCertificate });
    checks.attempt(["service"], () => {
      if (readSecret(service.token_file, service.token_env) === "") throw new InputError("its token_file is empty");
    });
  }
  if (agent)
    checkMembers(checks, ["agent"], agent, {
      url: requirePlainUrl,
      key_file: requirePrivateKey,
      card_key_file: requirePrivateKey,
    });
  for (const [section, entries] of Object.entries({ peers, mcp }))
    for (const entry of Object.keys(entries))
      if (!/^[\w-]{1,64}$/.test(entry))
        checks.add([section, entry], "is part of a URL, so it may have only letters, digits, - and _");
  for (const [entry, peer] of Object.entries(peers)) {
    const path = ["peers", entry];
    checkMembers(checks, path, peer, { url: requirePlainUrl, headers_file: readHeadersFile, ca_file: readCertificate });
    checks.attempt(path, () => checkGrant(peer));
    checks.attempt(path, () => createDialer(dialerOptionsOf(peer)));
  }
  for (const [entry, server] of Object.entries(mcp)) {
    const path = ["mcp", entry];
    checks.exactlyOne(path, server, ["command", "url"]);
    checks.atMostOne(path, server, ["command", "headers_file"]);
    checkMembers(checks, path, server, { url: requirePlainUrl, headers_file: readHeadersFile, tools: loadToolMap });
  }
  return checks.problems;
}
