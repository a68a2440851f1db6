import { dirname, resolve } from "node:path";
import type { Static, TSchema } from "@sinclair/typebox";
import { readText } from "../base/files.js";
import type { Problem } from "../base/schema-errors.js";
import { parseYaml } from "../base/yaml-file.js";
import { isUrl } from "./config-types.js";

/** Reads a configuration, makes its paths absolute, and throws every fault that the schema or `check` finds, with its line. */
export function loadConfigFile<Schema extends TSchema>(
  path: string,
  schema: Schema,
  check: (sound: Partial<Static<Schema>>) => Problem[],
): Static<Schema> {
  const file = parseYaml(path, readText(path), schema);
  const config = file.value as object;
  const problems = [...file.problems];
  const broken = new Set(
    problems.filter(({ message }) => !message.startsWith("is not a known member")).map(({ path }) => path[0]),
  );
  if (!broken.has(undefined)) {
    // The sections that have the right shape are checked too, so that one run shows every fault.
    const sound = Object.fromEntries(Object.entries(config).filter(([section]) => !broken.has(section)));
    makePathsAbsolute(sound, schema, dirname(resolve(path)));
    Object.assign(config, sound);
    problems.push(...check(sound as Partial<Static<Schema>>));
  }
  file.refuse(problems);
  return config;
}

function makePathsAbsolute(value: unknown, schema: TSchema, base: string): void {
  if (typeof value !== "object" || value === null) return;
  const members = value as Record<string, unknown>;
  const parts = schema as { items?: TSchema; properties?: Record<string, TSchema>; additionalProperties?: TSchema };
  for (const [name, member] of Object.entries(members)) {
    const memberSchema = parts.items ?? parts.properties?.[name] ?? parts.additionalProperties;
    if (!memberSchema || (memberSchema.mayBeUrl && isUrl(member as string))) continue;
    if ((memberSchema.mayBeOneOf as unknown[] | undefined)?.includes(member)) continue;
    if (memberSchema.isPath) members[name] = resolve(base, member as string);
    else makePathsAbsolute(member, memberSchema, base);
  }
}
