import { dirname, resolve } from "node:path";
import type { TSchema } from "@sinclair/typebox";
import { readText } from "../../core/base/files.js";
import { parseYaml } from "../../core/base/yaml-file.js";
import { isUrl } from "../runtime/config-types.js";
import { checkConfig, ConfigSchema, type Config } from "./schema.js";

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
    makePathsAbsolute(sound, ConfigSchema, dirname(resolve(path)));
    Object.assign(config, sound);
    problems.push(...checkConfig(sound));
  }
  file.refuse(problems);
  return config;
}

function makePathsAbsolute(value: unknown, schema: TSchema, base: string): void {
  if (typeof value !== "object" || value === null) return;
  const members = value as Record<string, unknown>;
  const { items, properties = {} } = schema as { items?: TSchema; properties?: Record<string, TSchema> };
  for (const [name, member] of Object.entries(members)) {
    const memberSchema = items ?? properties[name];
    if (memberSchema?.mayBeUrl && isUrl(member as string)) continue;
    if (memberSchema?.isPath) members[name] = resolve(base, member as string);
    else if (memberSchema) makePathsAbsolute(member, memberSchema, base);
  }
}
