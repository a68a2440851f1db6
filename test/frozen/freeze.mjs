// node test/frozen/freeze.mjs VERSION PATH/TO/dist/cli/main.js, with PostgreSQL's programs on PATH.
// Has that build write both stores and their logs, for later versions to open. The keys are made here, and guard nothing.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ROOT, run } from "../kit/machine.js";
import { newDatabase, startPostgres } from "../kit/postgres.js";
import { Service } from "../kit/service.js";

const [version, main] = process.argv.slice(2);
const IN_2100 = 4_102_444_800;

async function use(service) {
  const grant = (constraints) => service.chain.grant(["pay.send"], { constraints, claims: { exp: IN_2100 } });
  const requests = {
    spend: grant([{ key: "max_spend", max_lifetime: 100 }]).act("pay.send", { args: { spend: 40 } }),
    revoked: grant([]).act("pay.send"),
    lifted: grant([]).act("pay.send"),
  };
  const { allow, decision_id: decisionId } = await service.decide(requests.spend);
  await service.revoke({ grantee: requests.revoked.audience });
  const { id } = await service.revoke({ grantee: requests.lifted.audience });
  const { status } = await service.call("DELETE", `/v1/revocations/${id}`);
  assert.deepEqual([allow, status, await service.outcome(requests.revoked)], [true, 204, "freshness/revoked"]);
  return { requests, decisionId };
}

async function dump(url) {
  const { status, stdout } = await run("pg_dump", ["--inserts", "--no-owner", "--no-privileges", url]);
  assert.equal(status, 0);
  // Comments, psql's own commands, and settings that other versions of PostgreSQL lack.
  return stdout.replace(/^(--|\\|SET ).*\n|^\n/gm, "");
}

const postgres = await startPostgres();
try {
  for (const kind of ["embedded", "postgres"]) {
    const store = kind === "postgres" ? await newDatabase(postgres.url) : undefined;
    const service = await new Service({ store }).start({ main });
    const used = await use(service).finally(() => service.stop());
    const directory = join(ROOT, "test/frozen", `version-${version}`, kind);
    mkdirSync(directory, { recursive: true });
    const filter = (path) => !/^reserve-|^\.gitignore$|-shm$/.test(basename(path));
    cpSync(service.stateDir, join(directory, "state"), { recursive: true, filter });
    const config = { ...service.config, store: undefined };
    writeFileSync(join(directory, "use.json"), `${JSON.stringify({ config, ...used }, null, 2)}\n`);
    if (store) writeFileSync(join(directory, "store.sql"), await dump(store));
  }
} finally {
  await postgres.remove();
}
