// What each feature costs, as a share of the throughput without it. Both sides of a ratio run on one server, in turns.
import { SqliteConnection } from "../../dist/service/state/sqlite-connection.js";
import { agentCard, CA, certificate, server, signCard } from "../kit/endpoints.js";
import { scratch } from "../kit/machine.js";
import { newDatabase, startPostgres } from "../kit/postgres.js";
import { newAgent, newKey } from "../kit/tokens.js";
import {
  ask,
  compareRates,
  extend,
  load,
  newService,
  parentOf,
  requestFile,
  SERVER_CORE,
  times,
  withService,
} from "./harness.js";

const cycling = (service, bodies) =>
  (
    (file) => () =>
      load(`${service.url}/v1/decide`, file, 2)
  )(requestFile(bodies));
const fresh = (service, count, make) => () =>
  load(`${service.url}/v1/decide`, requestFile(times(count, make)), 1, "once");
const chainsWith = (extra, options) => times(300, (n) => extend(parentOf(n, extra), n, extra, options));
const BUDGET = [{ key: "max_rows", max_subtree: 1e15 }];
const [plain, oneBudget, threeBudgets] = [
  chainsWith(),
  times(300, (n) => extend(parentOf(n), n, BUDGET)),
  chainsWith(BUDGET),
];
const asking = (phase, chains, rest) => times(3000, (n) => ask(phase, chains[n % chains.length], n, rest));

const REMEMBERING = {
  "a limit": `package hopgate.site
    limit contains {"code": "rows", "key": input.chain[0].client_id, "per": "day", "max": 1e15, "action": i, "amount": action.args.rows} if {
      some i, action in input.task.actions
    }`,
  "a mark": `package hopgate.site
    mark contains "read" if input.task.actions[_].scope == "fs:read"
    deny contains "It would leak" if { "read" in input.marks; input.task.actions[_].scope == "mail.send" }`,
};

const postgres = await startPostgres();
try {
  for (const [kind, config] of [
    ["embedded", {}],
    ["PostgreSQL", { store: await newDatabase(postgres.url) }],
  ]) {
    await withService(newService(config), async (service) => {
      const acts = cycling(service, asking("act", plain));
      for (const [name, rules] of Object.entries(REMEMBERING))
        await withService(newService({ ...config, policy_dir: scratch({ "site/a.rego": rules }) }), (other) =>
          compareRates(`an act under ${name}, ${kind}`, acts, cycling(other, asking("act", plain))),
        );
      await compareRates(`an act with a budget, ${kind}`, acts, cycling(service, asking("act", oneBudget)));
      await compareRates(
        `an act with a budget on each hop, ${kind}`,
        acts,
        cycling(service, asking("act", threeBudgets)),
      );
      await compareRates(
        `an act with a proof, ${kind}`,
        acts,
        fresh(service, 12_000, (n) =>
          ((chain) => ask("act", chain, n, { proof: chain.proof(chain.holder.key) }))(plain[n % 300]),
        ),
      );
    });
  }
} finally {
  await postgres.remove();
}

const [vendor, ca, url] = [
  { id: "spiffe://vendor.example/a", key: newKey() },
  certificate(CA),
  "https://a.vendor.example/a2a",
];
const card = signCard(agentCard(url, { principal: vendor.id }), vendor.key);
const target = { card, url, certificates: [certificate(server("DNS:a.vendor.example", `URI:${vendor.id}`), ca).cert] };
await withService(
  newService({
    card_signers: [{ principal: vendor.id, jwks: vendor.key.jwks }],
    federations: [{ ca_file: ca.certFile, principals: [vendor.id] }],
  }),
  async (service) => {
    await compareRates(
      "a send to a known vendor, against a local one",
      cycling(service, asking("send", plain)),
      cycling(service, asking("send", chainsWith([], { to: vendor, card }), { target })),
    );
    const newHops = (alg) =>
      ((parents) => fresh(service, 10_000, (n) => ask("send", extend(parents[n % 50], n, [], { header: {} }), n)))(
        times(50, (n) =>
          parentOf(n).grant(parentOf(n).hops[1].entry.grant.scopes, {
            to: newAgent(alg),
            constraints: [{ key: "max_rows", max: 90_000 }],
          }),
        ),
      );
    await compareRates("a new hop signed with ES256, against Ed25519", newHops("Ed25519"), newHops("ES256"));
  },
);

const [empty, full] = [newService(), newService()];
await full.cli("store", "reset", "--yes");
const db = new SqliteConnection(full.stateDir);
const insert = db.prepared("INSERT INTO revocations VALUES (?, ?, 'admin', ?)");
const selectors = [
  (n) => ({ grantee: `agent-${n}` }),
  (n) => ({ issuer: full.issuer.id, jti: `jti-${n}` }),
  (n) => ({ key: `key-${n}` }),
  (n) => ({ principal: `acct:${n}` }),
  (n) => ({ issuer: `agent-${n}` }),
];
db.run("BEGIN");
times(100_000, (n) =>
  insert.run(n + 1, `r${n}`, JSON.stringify({ id: `r${n}`, epoch: 0, client: "admin", ...selectors[n % 5](n) })),
);
db.run("COMMIT");
db.close();
await Promise.all([empty, full].map((service) => service.start({ launcher: SERVER_CORE })));
await compareRates(
  "an act with 100,000 revocations stored",
  cycling(empty, asking("act", plain)),
  cycling(full, asking("act", plain)),
).finally(() => Promise.all([empty.stop(), full.stop()]));
