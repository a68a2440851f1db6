import { dirname, resolve } from "node:path";
import { readText } from "../../core/base/files.js";
import { parseYaml } from "../../core/base/yaml-file.js";
import { checkConfig } from "./check.js";
import { ConfigSchema, type Config } from "./schema.js";

/** Reads and checks the configuration, and makes its paths absolute. Secrets stay unread: see `resolveSecrets`. */
export function loadConfig(path: string): Config {
  const file = parseYaml(path, readText(path), ConfigSchema);
  const config = file.value;
  const problems = [...file.problems];
  const broken = new Set(
    problems.filter(({ message }) => !message.startsWith("is not a known member")).map(({ path }) => path[0]),
  );
  if (!broken.has(undefined)) {
    // The sections that have the right shape are checked too, so that one run shows every fault.
    const sound = Object.fromEntries(
      Object.entries(config).filter(([section]) => !broken.has(section)),
    ) as Partial<Config>;
    makePathsAbsolute(sound, dirname(resolve(path)));
    Object.assign(config, sound);
    problems.push(...checkConfig(sound));
  }
  file.refuse(problems);
  return config;
}

function makePathsAbsolute(config: Partial<Config>, base: string): void {
  const absolute = <Name extends string>(owner: Partial<Record<Name, string>> | undefined, ...names: Name[]): void => {
    for (const name of names) if (owner?.[name] !== undefined) owner[name] = resolve(base, owner[name]);
  };
  absolute(config, "state_dir", "store_file", "policy_dir", "policy_bundle");
  absolute(config.tls, "cert_file", "key_file");
  for (const client of config.clients ?? []) absolute(client, "token_file");
  for (const owner of [...(config.issuers ?? []), ...(config.agents ?? []), ...(config.card_signers ?? [])])
    absolute(owner, "jwks_file");
  for (const federation of config.federations ?? []) absolute(federation, "ca_file");
  for (const list of ["filesystem_roots", "tls_ca_files"] as const)
    config[list] &&= config[list].map((path) => resolve(base, path));
}
