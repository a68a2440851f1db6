// `npm start`: runs the service with a scratch configuration, and prints two requests to try.
import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { add as addAgent } from "../cli/agent.js";
import { init } from "../cli/init.js";
import { printError } from "../cli/output.js";
import { serveUntilSignal } from "../cli/serve.js";
import type { Jwk } from "../core/api/types.js";
import { messageOf } from "../core/base/errors.js";
import { readKey } from "../core/keys/parse-keys.js";
import { delegateWithoutChecking, issue } from "../sdk/mint/mint.js";

const DAY_S = 86_400;
const home = (path = ""): string => resolve(".hopgate", path);
const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

async function agentNamed(name: string): Promise<{ id: string; key: Jwk }> {
  const id = `spiffe://acme.example/${name}`;
  if (!existsSync(home(`keys/${name}.json`))) await addAgent({ config: home("hopgate.yaml") }, id);
  return { id, key: readKey(home(`keys/${name}.json`)) };
}

async function writeRequest(name: string, scopes: string[]): Promise<string> {
  const planner = await agentNamed("planner");
  const executor = await agentNamed("executor");
  const issuer = {
    key: readKey(home("keys/issuer.json")),
    issuer: "https://issuer.acme.example",
    principal: "acct:finance@acme.example",
  };
  const root = await issue({
    ...issuer,
    to: planner,
    scopes: ["crm.*", "task:delegate"],
    constraints: [{ key: "max_rows", max: 5000 }],
    ttlSeconds: DAY_S,
  });
  const chain = await delegateWithoutChecking({
    chain: root,
    key: planner.key,
    to: executor,
    scopes,
    ttlSeconds: DAY_S,
  });
  const request = {
    phase: "act",
    chain,
    audience: executor.id,
    task: { actions: [{ scope: "crm.read", args: { rows: 100 } }] },
  };
  writeFileSync(home(name), `${JSON.stringify(request, null, 2)}\n`);
  return home(name);
}

try {
  if (!existsSync(home("hopgate.yaml"))) await init(undefined, home());
  const narrowed = await writeRequest("narrowed.json", ["crm.read"]);
  const widened = await writeRequest("widened.json", ["crm.read", "net:egress:*"]);
  await serveUntilSignal({ config: home("hopgate.yaml"), listen: process.env.HOPGATE_LISTEN }, ({ url }) => {
    const curl = (file: string): string =>
      `curl -s -w '\\n' ${url}/v1/decide -H "Authorization: Bearer $(cat ${quoted(home("tokens/executor"))})" -d @${quoted(file)}`;
    process.stdout.write(`
hopgate is listening on ${url}. In another terminal, ask about two signed chains.

The planner holds crm.* and gives the executor crm.read. This is allowed:

  ${curl(narrowed)}

The planner also gives it net:egress:*, which it never held. This is refused:

  ${curl(widened)}

Then see both at ${url}/console, with the token in ${home("tokens/admin")}. Ctrl-C stops the service.
`);
  });
  process.exit(0);
} catch (error) {
  printError(messageOf(error), false);
  process.exit(2);
}
