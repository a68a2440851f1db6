import { isLoopback } from "../../core/base/download.js";
import { InputError, messageOf, quote } from "../../core/base/errors.js";
import { formatPath, type Path, type Problem } from "../../core/base/schema-errors.js";
import { parseTime } from "../../core/base/time.js";
import { readCertificates } from "../endpoint/certificates.js";
import { parseNarrow } from "../../core/grant/narrow.js";
import { actionForm, formOf, parseScopes } from "../../core/grant/scope.js";
import { parseZone } from "../../core/grant/zone.js";
import type { KeyLocation } from "../../core/keys/key-source.js";
import { readKeySet } from "../../core/keys/parse-keys.js";
import { parseListen } from "../listen/address.js";
import type { Config } from "./schema.js";

/** What a schema cannot say about a configuration. */
export function checkConfig(config: Partial<Config>): Problem[] {
  const checks = new Checks();
  const { clients = [], issuers = [], agents = [], zones = {} } = config;
  if (config.listen !== undefined) checks.attempt(["listen"], () => parseListen(config.listen as string));
  checks.atMostOne([], config, ["store", "store_file", "store_env"]);
  checks.atMostOne([], config, ["policy_dir", "policy_bundle"]);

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

  checks.distinct(
    "issuers",
    "iss",
    issuers.map(({ iss }) => iss),
  );
  for (const [index, issuer] of issuers.entries()) {
    checks.keys(["issuers", index], issuer);
    if (issuer.scopes) checks.attempt(["issuers", index, "scopes"], () => parseScopes(issuer.scopes, issuer.profile));
    for (const limit of ["principals", "scopes"] as const) {
      if (issuers.length > 1 && !issuer[limit])
        checks.add(
          ["issuers", index, limit],
          "is required when there are several issuers, so that one cannot grant what is another's",
        );
    }
    checks.each(["issuers", index, "status_uris"], issuer.status_uris, requireHttp);
  }

  checks.distinct(
    "agents",
    "id",
    agents.map(({ id }) => id),
  );
  for (const [index, agent] of agents.entries()) checks.keys(["agents", index], agent);

  for (const scope of Object.keys(config.arguments ?? {})) {
    if (actionForm(scope) === "opaque" && formOf(scope, "intersect-v1") !== "opaque")
      checks.add(["arguments", scope], "must be the scope of one action, such as crm.read or fs:read");
  }
  for (const [name, members] of Object.entries(zones)) {
    if (!/^[a-z][a-z0-9_-]*$/.test(name))
      checks.add(["zones", name], "must be named with one lower-case word, so that it cannot be mistaken for a host");
    checks.each(["zones", name], members, (member) => {
      if (Object.hasOwn(zones, member)) throw new InputError("zones do not nest; list that zone's members here");
      parseZone([member]);
    });
  }
  checks.each(["local_hosts"], config.local_hosts, (member) => parseZone([member]));
  checks.each(["time_zones"], config.time_zones, (timeZone) => new Intl.DateTimeFormat("en", { timeZone }));
  checks.each(["tls_ca_files"], config.tls_ca_files, readCertificates);
  for (const [index, signer] of (config.card_signers ?? []).entries()) checks.keys(["card_signers", index], signer);
  for (const [index, federation] of (config.federations ?? []).entries())
    checks.attempt(["federations", index, "ca_file"], () => readCertificates(federation.ca_file));
  for (const [index, { url, expires }] of (config.endpoint_exceptions ?? []).entries()) {
    checks.attempt(["endpoint_exceptions", index, "url"], () => requireHttp(url));
    checks.attempt(["endpoint_exceptions", index, "expires"], () => parseTime(expires));
  }
  return checks.problems;
}

function requireHttp(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw new InputError(`${quote(text)} is not an http or https URL`);
  return url;
}

class Checks {
  readonly problems: Problem[] = [];

  add(path: Path, message: string): void {
    this.problems.push({ path, message });
  }

  attempt(path: Path, check: () => unknown): void {
    try {
      check();
    } catch (error) {
      this.add(path, `is not usable: ${messageOf(error)}`);
    }
  }

  each(path: Path, values: string[] | undefined, check: (value: string) => unknown): void {
    for (const [index, value] of (values ?? []).entries()) this.attempt([...path, index], () => check(value));
  }

  atMostOne(path: Path, owner: object, names: string[]): void {
    const [first, second] = names.filter((name) => name in owner);
    if (second !== undefined) this.add([...path, second], `cannot be given with ${first}`);
  }

  exactlyOne(path: Path, owner: object, names: string[]): void {
    this.atMostOne(path, owner, names);
    if (!names.some((name) => name in owner)) this.add(path, `needs one of ${names.join(", ")}`);
  }

  distinct(section: string, member: string, values: string[]): void {
    const firstAt = new Map<string, number>();
    for (const [index, value] of values.entries()) {
      const first = firstAt.get(value);
      if (first === undefined) firstAt.set(value, index);
      else this.add([section, index, member], `is the same as that of ${formatPath([section, first])}`);
    }
  }

  keys(path: Path, owner: KeyLocation): void {
    const { jwks_file: file, jwks_uri: uri } = owner;
    this.exactlyOne(path, owner, ["jwks", "jwks_file", "jwks_uri"]);
    if (file !== undefined) this.attempt([...path, "jwks_file"], () => readKeySet(file));
    if (uri === undefined) return;
    this.attempt([...path, "jwks_uri"], () => {
      const url = requireHttp(uri);
      if (url.protocol !== "https:" && !isLoopback(url))
        throw new InputError("keys must come over https, or from loopback");
    });
  }
}
