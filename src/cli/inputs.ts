import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Card, Context } from "../core/api/types.js";
import { codeOf, InputError, quote } from "../core/base/errors.js";
import { readJson } from "../core/base/files.js";
import { isRecord, isStringArray } from "../core/base/json.js";
import { parseStrictJson } from "../core/base/strict-json.js";
import { MAX_TOKENS } from "../core/chain/token.js";
import type { Config } from "../service/config/schema.js";

export interface ConfigOption {
  config: string;
}

export function requireConfigPath({ config: path }: ConfigOption): string {
  if (path !== "-" && !existsSync(path))
    throw new InputError(`there is no configuration at ${path}; name one with --config, or make one with hopgate init`);
  return path;
}

export async function requireConfig(options: ConfigOption): Promise<Config> {
  const path = requireConfigPath(options);
  return (await import("../service/config/load.js")).loadConfig(path);
}

/** Undefined only if none was named and the default is not there. */
export async function optionalConfig(options: ConfigOption): Promise<Config | undefined> {
  return options.config === "hopgate.yaml" && !existsSync(options.config) ? undefined : requireConfig(options);
}

export function asChain(value: unknown, path: string): string[] {
  if (!isStringArray(value) || value.length > MAX_TOKENS)
    throw new InputError(`${path} must be a JSON array of at most ${MAX_TOKENS} tokens, root first`);
  return value;
}

export function readChain(path: string): string[] {
  return asChain(readJson(path), path);
}

export function readCard(path: string): Card {
  const card = readJson(path);
  if (!isRecord(card)) throw new InputError(`${path} must be an Agent Card: a JSON object`);
  return card;
}

export function parseObject(option: string, text: string): Record<string, unknown> {
  const value = parseStrictJson(option, text);
  if (!isRecord(value)) throw new InputError(`${option} must be a JSON object`);
  return value;
}

export function parsePairs(option: string, pairs: string[] | undefined): Context | undefined {
  if (!pairs) return undefined;
  const values = new Map<string, string>();
  for (const pair of pairs) {
    const equals = pair.indexOf("=");
    if (equals < 1) throw new InputError(`${option} ${quote(pair)} must be name=value`);
    const name = pair.slice(0, equals);
    if (values.has(name)) throw new InputError(`${option} gives ${quote(name)} twice; give it once`);
    values.set(name, pair.slice(equals + 1));
  }
  return Object.fromEntries(values);
}

export const formatJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export const newToken = (): string => `${randomBytes(32).toString("base64url")}\n`;

/** Never over a file that is there: it may be the only copy of a key. */
export function writeNew(path: string, text: string, secret: boolean): void {
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(path, text, { flag: "wx", mode: secret ? 0o600 : 0o644 });
  } catch (error) {
    throw codeOf(error) === "EEXIST"
      ? new InputError(`${path} already exists; move it away, or choose another name`)
      : error;
  }
}
