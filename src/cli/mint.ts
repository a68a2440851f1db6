import { existsSync, writeFileSync } from "node:fs";
import type { Constraint } from "../core/api/types.js";
import { InputError } from "../core/base/errors.js";
import { readKey } from "../core/keys/parse-keys.js";
import { generateKey, publicKey } from "../core/keys/signing-key.js";
import { Refusal } from "../sdk/client/errors.js";
import { delegate, issue, type DelegateOptions } from "../sdk/mint/mint.js";
import {
  formatJson,
  optionalConfig,
  parseObject,
  parsePairs,
  readCard,
  readChain,
  writeNew,
  type ConfigOption,
} from "./inputs.js";
import { paint, printable, type Outcome } from "./output.js";

interface GrantOptions {
  key: string;
  to: string;
  toKey: string;
  card?: string;
  scope?: string[];
  constraint?: string[];
  ctx?: string[];
  ttl?: number;
  maxDepth?: number;
  out?: string;
  json?: true;
}

export async function keygen({ alg, out }: { alg: "Ed25519" | "ES256" | "RS256"; out: string }): Promise<Outcome> {
  const key = await generateKey(alg);
  const publicPath = `${out.replace(/\.(json|jwk)$/i, "")}.pub.json`;
  if (existsSync(publicPath))
    throw new InputError(`${publicPath} already exists; move it away, or choose another name`);
  writeNew(out, formatJson(key), true);
  writeNew(publicPath, formatJson(publicKey(key)), false);
  return {
    yes: true,
    json: { private_file: out, public_file: publicPath, key: publicKey(key) },
    lines: [printable(`Wrote ${out} and ${publicPath}. The key's thumbprint is ${String(key.kid)}.`)],
  };
}

function mintOptions({
  key,
  to,
  toKey,
  card,
  scope = [],
  constraint,
  ctx,
  ttl,
  maxDepth,
}: GrantOptions): Omit<DelegateOptions, "chain"> {
  return {
    key: readKey(key),
    to: { id: to, key: readKey(toKey), card: card === undefined ? undefined : readCard(card) },
    scopes: scope,
    constraints: constraint?.map((text) => parseObject("--constraint", text) as Constraint),
    ctx: parsePairs("--ctx", ctx),
    ttlSeconds: ttl,
    maxDepth,
  };
}

function emit(chain: string[], { out, to }: GrantOptions): Outcome {
  if (out === undefined) return { yes: true, json: chain, lines: [formatJson(chain).trimEnd()] };
  writeFileSync(out, formatJson(chain), { mode: 0o600 });
  return { yes: true, json: chain, lines: [printable(`Wrote ${out}, granted to ${to}.`)] };
}

export async function issueRoot(options: GrantOptions & { issuer: string; principal: string }): Promise<Outcome> {
  return emit(await issue({ ...mintOptions(options), issuer: options.issuer, principal: options.principal }), options);
}

export async function delegateChild(options: GrantOptions & ConfigOption, path: string): Promise<Outcome> {
  // The configuration is read only for its zones, which only a host can need.
  const zones = options.scope?.some((scope) => scope.startsWith("net:"))
    ? (await optionalConfig(options))?.zones
    : undefined;
  try {
    return emit(await delegate({ ...mintOptions(options), chain: readChain(path), zones }), options);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Standard output may be on its way into a chain file.
    if (!options.json)
      process.stderr.write(`${paint("red", "Refused")} (${error.codes.join(", ")}): ${printable(error.message)}\n`);
    return { yes: false, json: { fault: error.name, codes: error.codes, message: error.message }, lines: [] };
  }
}
