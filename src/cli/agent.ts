import { existsSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError, quote, withSubject } from "../core/base/errors.js";
import { readKey } from "../core/keys/parse-keys.js";
import { generateKey, publicKey } from "../core/keys/signing-key.js";
import { append, editConfig } from "../service/config/edit.js";
import { formatJson, newToken, requireConfig, writeNew, type ConfigOption } from "./inputs.js";
import { printable, type Outcome } from "./output.js";

/** A NAME that ended in .pub would put a private key where public ones are shared from. */
const FILE_NAME = /^(?!.*\.(pub|jwks)$)\w[\w.-]{0,99}$/i;

/** Gives an agent a key and a client of its own, so that it needs no enforcer's token and nobody else can take its name. */
export async function add(options: ConfigOption & { name?: string; key?: string }, id: string): Promise<Outcome> {
  const config = await requireConfig(options);
  if (!/^[^\s*\p{C}]{1,2048}$/u.test(id))
    throw new InputError(`${quote(id)} is not one agent's name: it must have no *, space or control character`);
  const name = options.name ?? id.split(/[/:]/).at(-1) ?? "";
  if (!FILE_NAME.test(name))
    throw new InputError(`${quote(name)} cannot name the agent's files; give --name with letters, digits, - and _`);
  if (config.agents.some((agent) => agent.id === id)) throw new InputError(`agents already lists ${id}`);
  if (config.clients.some((client) => client.id === name))
    throw new InputError(`there is already a client named ${name}; give another --name`);

  const given =
    options.key === undefined ? undefined : withSubject("--key", () => publicKey(readKey(options.key as string)));
  const key = given ?? (await generateKey());
  const paths = { key: `keys/${name}.json`, publicKey: `keys/${name}.pub.json`, token: `tokens/${name}` };
  const at = (path: string): string => join(dirname(options.config), path);
  const taken = Object.values(paths).map(at).find(existsSync);
  if (taken !== undefined) throw new InputError(`${taken} already exists, so nothing was written; give another --name`);

  const written: string[] = [];
  const write = (path: string, text: string, secret: boolean): void => {
    writeNew(at(path), text, secret);
    written.push(at(path));
  };
  try {
    if (!given) write(paths.key, formatJson(key), true);
    write(paths.publicKey, formatJson(publicKey(key)), false);
    write(paths.token, newToken(), true);
    editConfig(options.config, (document) => {
      append(document, "clients", { id: name, token_file: paths.token, roles: ["decide"], acts_for: [id] });
      append(document, "agents", { id, jwks_file: paths.publicKey });
    });
  } catch (error) {
    for (const path of written) rmSync(path);
    throw error;
  }
  return {
    yes: true,
    json: {
      id,
      client: name,
      private_file: given ? undefined : at(paths.key),
      public_file: at(paths.publicKey),
      token_file: at(paths.token),
    },
    lines: [
      printable(
        `Added ${id} to ${options.config}. Give that agent, and no other, ${(given ? [paths.token] : [paths.key, paths.token]).map(at).join(" and ")}.`,
      ),
      "A running service reads the change by itself.",
    ],
  };
}
