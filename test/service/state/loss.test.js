// A store that is lost, replaced or restored never brings back what was revoked.
import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { cli, eventually, scratch } from "../../kit/machine.js";
import { newDatabase, query } from "../../kit/postgres.js";
import { Service } from "../../kit/service.js";
import { runSqlite } from "../../kit/sqlite.js";

const storeOf = ({ stateDir }) => join(stateDir, "store.db");

async function revokeOne(service) {
  const chain = service.chain.grant(["crm.read"]);
  const { id } = await service.revoke({ grantee: chain.holder.id });
  return { id, request: chain.act() };
}

async function expectNoStart(service, cause) {
  expect(await service.cli("serve")).toMatchObject({ status: 2, stderr: expect.stringMatching(cause) });
}

async function expectOutOfService(service, request) {
  const refusal = { status: 503, body: { detail: expect.stringContaining("store reset") } };
  await eventually(async () => expect(await service.post(request)).toMatchObject(refusal));
  expect(await service.call("POST", "/v1/revocations", { grantee: "late" })).toMatchObject(refusal);
  expect((await service.call("GET", "/readyz")).status).toBe(503);
}

async function anotherStore() {
  const directory = scratch();
  await cli(["init", directory]);
  return join(directory, "state/store.db");
}

const EMBEDDED_LOSSES = {
  removed: (service) => rmSync(storeOf(service)),
  truncated: (service) => truncateSync(storeOf(service)),
  "overwritten with text": (service) => writeFileSync(storeOf(service), "x".repeat(8192)),
  "replaced by another": async (service) => {
    for (const suffix of ["", "-wal", "-shm"]) rmSync(storeOf(service) + suffix, { force: true });
    cpSync(await anotherStore(), storeOf(service));
  },
  "emptied of its rows": (service) => runSqlite(service, "DELETE FROM revocations; DELETE FROM meta"),
};

const POSTGRES_LOSSES = {
  dropped: "DROP SCHEMA public CASCADE; CREATE SCHEMA public",
  truncated: "TRUNCATE hopgate_meta, hopgate_revocations, hopgate_totals",
  "emptied of its revocations": "TRUNCATE hopgate_revocations",
  "replaced by another": "UPDATE hopgate_meta SET store_id = 'another'",
};

test.each([
  ...Object.entries(EMBEDDED_LOSSES).map(([name, lose]) => ["embedded", name, lose]),
  ...Object.entries(POSTGRES_LOSSES).map(([name, sql]) => ["postgres", name, ({ config }) => query(config.store, sql)]),
])("the %s store %s is 503, then exit 2, until the loss is accepted", async (kind, _, lose) => {
  const service = await startService({ store: kind === "postgres" ? await newDatabase() : undefined });
  const revoked = await revokeOne(service);
  await service.stop();
  await service.start();
  const request = service.chain.grant(["crm.read"]).act();
  await lose(service);
  await expectOutOfService(service, request);
  await service.stop();
  for (let attempt = 0; attempt < 2; attempt++) await expectNoStart(service, /store reset --yes/);
  expect((await service.cli("store", "reset")).status).toBe(2);
  expect((await service.cli("store", "reset", "--yes")).status).toBe(0);
  await service.start();
  expect([await service.outcome(request), await service.outcome(revoked.request)]).toEqual([
    "allow",
    "freshness/revoked",
  ]);
});

test("with the store_id that init writes, a state directory that is gone is noticed, and so is another's", async () => {
  const cwd = scratch();
  await cli(["init"], { cwd });
  const idIn = () => /^store_id: (.*)$/m.exec(readFileSync(join(cwd, "hopgate.yaml"), "utf8"))[1];
  const id = idIn();
  rmSync(join(cwd, "state"), { recursive: true });
  expect(await cli(["serve"], { cwd })).toMatchObject({ status: 2, stderr: expect.stringMatching(/is missing/) });
  cpSync(await anotherStore(), join(cwd, "state/store.db"));
  expect(await cli(["serve"], { cwd })).toMatchObject({ status: 2, stderr: expect.stringMatching(/another store/) });
  const { json } = await cli(["store", "reset", "--yes", "--json"], { cwd });
  expect([json.store_id === id, idIn()]).toEqual([false, json.store_id]);
});

describe("between the embedded store and PostgreSQL", () => {
  test.each([
    ["a revocation", revokeOne],
    [
      "a total",
      (service) =>
        service.decide(
          service.chain.grant(["crm.read"], { constraints: [{ key: "max_calls", max_lifetime: 1 }] }).act(),
        ),
    ],
  ])("%s is not left behind, in either direction", async (_, change) => {
    const service = await startService();
    await change(service);
    await service.stop();
    service.configure({ store: await newDatabase() });
    await expectNoStart(service, /store move/);
    expect((await service.cli("store", "move")).status).toBe(0);
    await service.start();
    await service.stop();
    service.configure({ store: undefined });
    await expectNoStart(service, /last used with a PostgreSQL store/);
  });

  test("an embedded store that was never used needs no move, and hands on its id", async () => {
    const service = new Service();
    afterThisTest(() => service.stop("SIGKILL"));
    const { json } = await service.cli("store", "reset", "--yes", "--json");
    service.configure({ store: await newDatabase(), store_id: json.store_id });
    await service.start();
    const replica = await startService(service.config, service.issuer);
    expect(await replica.outcome((await revokeOne(service)).request)).toBe("freshness/revoked");
  });
});

describe("a store of version 1", () => {
  function released() {
    const service = new Service();
    afterThisTest(() => service.stop("SIGKILL"));
    cpSync(scratch({ ".gitignore": "*" }), service.stateDir, { recursive: true });
    const body = JSON.stringify({ id: "old", epoch: 1, client: "admin", grantee: "spiffe://acme.example/east/*" });
    runSqlite(
      service,
      `CREATE TABLE revocations (version INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, client TEXT NOT NULL, body TEXT);
       CREATE TABLE proofs (id TEXT PRIMARY KEY, expires_at REAL NOT NULL) WITHOUT ROWID;
       CREATE TABLE totals (id TEXT PRIMARY KEY, spent TEXT NOT NULL, expires_at REAL NOT NULL) WITHOUT ROWID;
       INSERT INTO revocations VALUES (1, 'old', 'admin', '${body}'); PRAGMA user_version = 1`,
    );
    return service;
  }

  test("has its revocations that end in * listed at the first start, and they hit as prefixes", async () => {
    const service = await released().start();
    expect(service.logged.filter(({ msg }) => /ends in \*/.test(msg))).toMatchObject([{ revocation: { id: "old" } }]);
    const to = { ...service.issuer, id: "spiffe://acme.example/east/1" };
    expect(await service.outcome(service.chain.grant(["crm.read"], { to }).act())).toBe("freshness/revoked");
  });

  test("is closed to other users, like all else in the state directory but the public key", async () => {
    const { stateDir } = await released().start();
    const open = readdirSync(stateDir, { recursive: true }).filter(
      (path) => statSync(join(stateDir, path)).mode & 0o007,
    );
    expect(open).toEqual(["log-key.pub.json"]);
  });
});

test("a running replica puts back the revocations that PostgreSQL lost in a restore or a failover", async () => {
  const service = await startService({ store: await newDatabase() });
  await revokeOne(service);
  const { id, request } = await revokeOne(service);
  await query(
    service.config.store,
    `BEGIN; DELETE FROM hopgate_revocations WHERE id = '${id}'; UPDATE hopgate_meta SET revocations_version = 1; COMMIT`,
  );
  await eventually(async () =>
    expect(await query(service.config.store, "SELECT id FROM hopgate_revocations")).toContainEqual({ id }),
  );
  const added = await startService(service.config, service.issuer);
  expect(await added.outcome(request)).toBe("freshness/revoked");
});

test("a state directory may have any name", async () => {
  const stateDir = join(scratch(), "é 100%25 ?mode=memory#x");
  const service = await startService({ state_dir: stateDir });
  await revokeOne(service);
  expect(statSync(join(stateDir, "store.db")).size).toBeGreaterThan(0);
});

test("the store of a stopped service is whole in its one file", async () => {
  const service = await startService({ workers: 2 });
  const { request } = await revokeOne(service);
  await service.stop();
  // With no log, nothing could be put back.
  const copy = new Service({}, service.issuer);
  afterThisTest(() => copy.stop());
  cpSync(storeOf(service), storeOf(copy));
  await copy.start();
  expect(await copy.outcome(request)).toBe("freshness/revoked");
});

describe.each(["embedded", "postgres"])("restoring a backup of the %s store", (kind) => {
  async function restoredAfter(work) {
    // Reading several workers' logs is the same for both stores.
    const workers = kind === "embedded" ? 2 : 1;
    const service = await startService({ workers, store: kind === "postgres" ? await newDatabase() : undefined });
    await revokeOne(service);
    await service.stop();
    const backup = kind === "embedded" && readFileSync(storeOf(service));
    await service.start();
    const made = await work(service);
    await service.stop();
    if (backup) writeFileSync(storeOf(service), backup);
    else
      await query(
        service.config.store,
        "DELETE FROM hopgate_revocations WHERE version > 1; UPDATE hopgate_meta SET revocations_version = 1",
      );
    return [service, made];
  }

  test("undoes no revocation that the log has, and no lift of one", async () => {
    const [service, made] = await restoredAfter(async (running) => {
      const revoked = [await revokeOne(running), await revokeOne(running), await revokeOne(running)];
      await running.call("DELETE", `/v1/revocations/${revoked[2].id}`);
      return revoked;
    });
    await service.start();
    expect(await Promise.all(made.map(({ request }) => service.outcome(request)))).toEqual([
      "freshness/revoked",
      "freshness/revoked",
      "allow",
    ]);
  });

  test("is exit 2 if those records have been archived, until the loss is accepted", async () => {
    const [service] = await restoredAfter(async (running) => {
      await revokeOne(running);
      await running.stop();
      await running.start();
    });
    await service.cli("audit", "archive", "--before", "2999-01-01", "--to", scratch());
    await expectNoStart(service, /older than the log/);
    await service.cli("store", "reset", "--yes");
    await service.start();
  });
});
