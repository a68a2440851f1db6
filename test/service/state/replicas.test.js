import { expect, test } from "@jest/globals";
import pg from "pg";
import { certificate, server } from "../../kit/endpoints.js";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { eventually } from "../../kit/machine.js";
import { newDatabase, query, startPostgres, startProxy } from "../../kit/postgres.js";
import { Service } from "../../kit/service.js";
import { runSqlite } from "../../kit/sqlite.js";
import { newIssuer } from "../../kit/tokens.js";

const issuer = newIssuer();

test("replicas that start at once on an empty database all come up", async () => {
  const store = await newDatabase();
  const replicas = await Promise.all([0, 1, 2].map(() => startService({ store }, issuer)));
  for (const replica of replicas) expect((await replica.call("GET", "/readyz")).status).toBe(200);
  expect(await query(store, "SELECT schema_version FROM hopgate_meta")).toEqual([{ schema_version: 2 }]);
});

test("a replica that starts while another commits a revocation comes up, and has it", async () => {
  const store = await newDatabase();
  const first = await startService({ store }, issuer);
  const chain = first.chain.grant(["crm.read"]);
  // The revocation takes its version, and then waits in its commit.
  const blocker = new pg.Client(store);
  afterThisTest(() => blocker.end());
  await blocker.connect();
  await blocker.query(`SELECT pg_advisory_lock(1);
    CREATE FUNCTION hold() RETURNS trigger SET lock_timeout = 0 LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON hopgate_revocations INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION hold()`);
  const waitsFor = (lock) =>
    eventually(async () => {
      const waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = $1";
      expect(await query(store, waiting, [lock])).toHaveLength(1);
    });

  const revoking = first.call("POST", "/v1/revocations", { grantee: chain.holder.id });
  await waitsFor("advisory");
  const starting = startService({ store }, issuer);
  await waitsFor("transactionid");
  await blocker.query("SELECT pg_advisory_unlock(1)");

  const [second] = await Promise.all([starting, revoking]);
  expect(await second.outcome(chain.act())).toBe("freshness/revoked");
});

test("a replica that is cut off stops allowing before a revocation is answered, and recovers by itself", async () => {
  const store = await newDatabase();
  const proxy = await startProxy(store);
  afterThisTest(() => proxy.close());
  const [connected, cutOff] = await Promise.all([
    startService({ store }, issuer),
    startService({ store: proxy.url }, issuer),
  ]);
  const [revoked, spared] = [0, 1].map(() => connected.chain.grant(["crm.read"]));
  expect(await cutOff.outcome(revoked.act())).toBe("allow");

  proxy.stall(true);
  await connected.revoke({ grantee: revoked.holder.id });
  expect(await cutOff.post(revoked.act())).toMatchObject({
    status: 503,
    body: { detail: expect.stringMatching(/out of date/) },
  });
  expect((await cutOff.call("GET", "/readyz")).status).toBe(503);

  proxy.stall(false);
  await eventually(async () => expect(await cutOff.outcome(spared.act())).toBe("allow"));
  expect(await cutOff.outcome(revoked.act())).toBe("freshness/revoked");
});

test("a decision with no budget and no proof does not wait for the database", async () => {
  const store = await newDatabase();
  const service = await startService({ store }, issuer);
  await query(store, "ALTER TABLE hopgate_totals RENAME spent TO away");
  expect(await service.outcome(service.chain.grant(["crm.read"]).act())).toBe("allow");
  expect(
    (
      await service.post(
        service.chain.grant(["crm.read"], { constraints: [{ key: "max_calls", max_lifetime: 1 }] }).act(),
      )
    ).status,
  ).toBe(503);
});

test("store move takes the revocations, totals and proofs along, once, and only from a stopped service", async () => {
  const service = await startService({}, issuer);
  const [budgeted, revoked] = [
    service.chain.grant(["crm.read"], { constraints: [{ key: "max_calls", max_lifetime: 1 }] }),
    service.chain.grant(["crm.read"]),
  ];
  const request = budgeted.act("crm.read", { proof: budgeted.proof(budgeted.holder.key) });
  await service.decide(request);
  await service.revoke({ grantee: revoked.holder.id });
  service.configure({ store: await newDatabase() });
  expect(await service.cli("store", "move")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/stop the service first/),
  });

  await service.stop();
  expect((await service.cli("store", "move", "--json")).json).toEqual({ revocations: 1, proofs: 1, totals: 1 });
  expect(await service.cli("store", "move")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/not the store that this service used last/),
  });
  await service.start();
  expect(await service.outcome(request)).toBe("holder/holder_binding_failed scope/ceiling_exceeded");
  await service.revoke({ grantee: "another" });
  expect(await service.outcome(revoked.act())).toBe("freshness/revoked");
});

test("a store from a later version is refused, not misread", async () => {
  const [embedded, replica] = await Promise.all([startService(), startService({ store: await newDatabase() })]);
  await Promise.all([embedded.stop(), replica.stop()]);
  runSqlite(embedded, "PRAGMA user_version = 99");
  await query(replica.config.store, "UPDATE hopgate_meta SET schema_version = 99");
  for (const service of [embedded, replica])
    expect(await service.cli("serve")).toMatchObject({ status: 2, stderr: expect.stringMatching(/later version/) });
});

test("a database that cannot be reached at the start is exit 2, and its password is not shown", async () => {
  const { status, stderr } = await new Service({ store: "postgres://user:hunter2@127.0.0.1:1/db" }).cli("serve");
  expect([status, /store cannot be opened/.test(stderr), stderr.includes("hunter2")]).toEqual([2, true, false]);
});

test("every table has a primary key, so that revoking works under logical replication", async () => {
  const store = await newDatabase();
  await query(store, "CREATE PUBLICATION everything FOR ALL TABLES");
  const service = await startService({ store });
  await service.revoke({ grantee: "a" });
  const keyless = `SELECT relname FROM pg_class WHERE relname LIKE 'hopgate%' AND relkind = 'r'
    AND NOT EXISTS (SELECT 1 FROM pg_constraint WHERE conrelid = pg_class.oid AND contype = 'p')`;
  expect(await query(store, keyless)).toEqual([]);
});

test("a server that has TLS is reached over it though the URL does not ask, and a URL that demands it is obeyed", async () => {
  const secure = await startPostgres(certificate(server("DNS:elsewhere.example")));
  afterThisTest(() => secure.remove());
  const service = await startService({ store: secure.url });
  await service.revoke({ grantee: "a" });
  const connections =
    "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'hopgate'";
  expect(await query(secure.url, connections)).toEqual([{ ssl: true }]);
  for (const [store, cause] of [
    [secure.url, /self.signed/],
    [await newDatabase(), /does not support SSL/],
  ])
    expect(await new Service({ store: `${store}?sslmode=verify-full` }).cli("serve")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(cause),
    });
});
