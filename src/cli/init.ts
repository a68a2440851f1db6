import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../core/base/errors.js";
import { generateKey, publicKey } from "../core/keys/signing-key.js";
import { identityPath, sqlitePath } from "../service/state/files.js";
import { resetStore } from "../service/state/reset.js";
import { formatJson, newToken, writeNew } from "./inputs.js";
import { printable, type Outcome } from "./output.js";

const configuration = (
  storeId: string,
): string => `# hopgate's configuration. Paths are relative to this file, and an unknown key is an error.
version: 1

listen: 127.0.0.1:8181
# tls: { cert_file: tls/cert.pem, key_file: tls/key.pem }
workers: 1 # or auto, for one on each core

# The embedded store, the decision log and the log's signing key. Back it up.
state_dir: ./state
# The service will not start with any other store, or with none.
store_id: ${storeId}
# store_env: HOPGATE_STORE # a postgres:// URL, for replicas

# Rules under site/ in here add denials. An edit takes effect without a restart.
policy_dir: ./policy

# Who may ask. Each sends "Authorization: Bearer <its token>".
# "hopgate agent add ID" gives an agent a client and a key of its own.
clients:
  # A runtime whose token no agent holds, so it may speak for all of them.
  - id: runtime
    token_file: tokens/runtime
    roles: [decide]
    enforcer: true
    acts_for: ["spiffe://acme.example/*", "https://issuer.acme.example"]
  - id: security
    token_file: tokens/admin
    roles: [admin]

# Who may sign the root of a chain. The service needs only the public keys: keep keys/issuer.json elsewhere.
issuers:
  - iss: https://issuer.acme.example
    # principals: ["acct:*"]
    # scopes: ["crm.*", "fs:read:/data", "task:delegate"]
    jwks_file: keys/issuer.jwks.json

# Agents with their public keys, so that no other agent can take their names.
agents: []

# A hand-over to these agents, in the process or on loopback, needs no signed card or certificate.
local_agents: ["spiffe://acme.example/*"]

# The directories that fs: actions may name. The service must see them at the same paths as the agents.
filesystem_roots: []

# Names for groups of hosts, as in net:egress:internal.
# zones: { internal: ["*.corp.example", "10.0.0.0/8"] }

# Which arguments each scope has, so that a bound on rows that names no scope does not stop mail.send.
# arguments: { crm.read: [rows], mail.send: [] }
`;

const SITE_README = `Put rules here, in package hopgate.site. Each can add denials and cannot allow.
Try one with "hopgate policy test" and "hopgate audit replay" first.
`;

export async function init(_: unknown, directory = "."): Promise<Outcome> {
  const [issuer, agent] = await Promise.all([generateKey(), generateKey()]);
  const storeId = randomUUID();
  const stateDir = join(directory, "state");
  const files: [path: string, text: string, secret: boolean][] = [
    ["keys/.gitignore", "*\n!.gitignore\n!*.pub.json\n!*.jwks.json\n", false],
    ["keys/issuer.json", formatJson(issuer), true],
    ["keys/issuer.jwks.json", formatJson({ keys: [publicKey(issuer)] }), false],
    ["keys/agent.json", formatJson(agent), true],
    ["keys/agent.pub.json", formatJson(publicKey(agent)), false],
    ["tokens/.gitignore", "*\n", false],
    ["tokens/runtime", newToken(), true],
    ["tokens/admin", newToken(), true],
    ["state/.gitignore", "*\n", true],
    ["policy/site/README.md", SITE_README, false],
    ["hopgate.yaml", configuration(storeId), false],
  ];
  const paths = [sqlitePath(stateDir), identityPath(stateDir), ...files.map(([path]) => join(directory, path))];
  const taken = paths.findLast((path) => existsSync(path));
  if (taken !== undefined)
    throw new InputError(`${taken} already exists, so nothing was written; name an empty directory`);
  mkdirSync(directory, { recursive: true });
  await resetStore({ state_dir: stateDir, store_id: storeId });
  for (const [path, text, secret] of files) writeNew(join(directory, path), text, secret);
  const config = join(directory, "hopgate.yaml");
  return {
    yes: true,
    json: { config, files: files.map(([path]) => join(directory, path)) },
    lines: [
      `Wrote ${printable(config)}, with an issuer's and an agent's key in keys/ and two client tokens in tokens/.`,
      `Next: hopgate agent add ID for each agent, then hopgate serve --config ${printable(config)}`,
    ],
  };
}
