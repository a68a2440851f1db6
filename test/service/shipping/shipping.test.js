import { readFileSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "@jest/globals";
import { serve } from "../../kit/agents.js";
import { startService } from "../../kit/lifecycle.js";
import { eventually, run, scratch, sleep } from "../../kit/machine.js";
import { newDatabase, query } from "../../kit/postgres.js";
import { newAgent } from "../../kit/tokens.js";

const idsOf = (decisions) => decisions.map(({ decision_id: id }) => id);
const search = async (service, filters) =>
  (await service.call("GET", `/v1/decisions?${new URLSearchParams(filters)}`)).body;
const SECONDS = 1 / 86_400;

async function decideInTurn(services, requests) {
  const decisions = [];
  for (const [n, request] of requests.entries())
    decisions.push(await sleep(3).then(() => services[n % services.length].decide(request)));
  return decisions;
}

describe.each(["files", "PostgreSQL"])("the log in %s", (kind) => {
  const policy = {
    "site/a.rego":
      'package hopgate.site\nwarn contains {"code": "large", "message": "Large"} if input.task.actions[_].args.rows > 9',
  };
  async function fleet() {
    const config = { policy_dir: scratch(policy), decision_log: { max_file_mb: 0.01 } };
    if (kind === "files") return [await startService({ ...config, workers: 3 })];
    const store = await newDatabase();
    const first = await startService({ ...config, store });
    return [first, await startService({ ...config, store }, first.issuer)];
  }

  test("each filter finds just its decisions, pages hold still under traffic, and the overview counts them", async () => {
    const services = await fleet();
    const [one, other] = ["alice", "bob"].map((sub) => services[0].chain.grant(["crm.read"], { claims: { sub } }));
    const requests = Array.from({ length: 24 }, (_, n) =>
      (n % 2 ? one : other).act(n % 3 ? "crm.read" : "crm.export", { id: `t${n % 4}`, args: { rows: n } }),
    );
    const ids = idsOf(await decideInTurn(services, requests));
    const expected = (isWanted) => ids.filter((_, n) => isWanted(n)).reverse();
    const reader = services.at(-1);
    await eventually(async () => expect(idsOf((await search(reader, {})).decisions)).toEqual(expected(() => true)));
    const cases = [
      [{ principal: "alice", decision: "deny" }, (n) => n % 2 && n % 3 === 0],
      [{ agent: other.holder.id, code: "scope/scope_not_granted" }, (n) => n % 6 === 0],
      [{ agent: one.holder.id, principal: "bob" }, () => false],
      [{ code: "site/scope_not_granted" }, () => false],
      [{ task: "t1", decision: "allow" }, (n) => n % 4 === 1 && n % 3],
      [{ warning: "large", principal: "bob" }, (n) => n > 9 && n % 2 === 0],
    ];
    for (const [filters, isWanted] of cases)
      expect(idsOf((await search(reader, filters)).decisions)).toEqual(expected(isWanted));
    for (const filters of [
      { since: Date.now() },
      { since: "2027-02-01", until: "2027-01-01" },
      { cursor: "x" },
      { trace: "ABC" },
    ])
      expect((await search(reader, filters)).status).toBe(400);

    const { body } = await reader.call("GET", "/v1/overview?minutes=5");
    const sum = (outcome) => body.buckets.reduce((total, bucket) => total + bucket[outcome], 0);
    expect([body.buckets.length, sum("allow"), sum("deny")]).toEqual([5, 16, 8]);
    expect(body.top).toMatchObject({
      reasons: [{ name: "scope/scope_not_granted", count: 8 }],
      warnings: [{ name: "large", count: 14 }],
    });

    const paged = [];
    for (let page = { next: "" }, n = 0; page.next !== undefined; n++) {
      page = await search(services[n % services.length], {
        limit: n === 0 ? 1 : 5,
        ...(page.next && { cursor: page.next }),
      });
      paged.push(...idsOf(page.decisions));
      await decideInTurn(services, requests.slice(0, 3));
    }
    expect(paged).toEqual(expected(() => true));
  });
});

describe("PostgreSQL", () => {
  test("it has a replica's decisions after that replica's disk is gone, and gets again what a restore lost", async () => {
    const store = await newDatabase();
    const lost = await startService({ store });
    const other = await startService({ store }, lost.issuer);
    const request = lost.chain.grant(["crm.read"]).act();
    const { decision_id: id } = await lost.decide(request);
    const own = (await lost.call("GET", `/v1/decisions/${id}`)).body;
    await eventually(async () => expect((await other.call("GET", `/v1/decisions/${id}`)).body).toEqual(own));
    await query(store, "TRUNCATE hopgate_log_files CASCADE");
    await lost.decide(request);
    await eventually(async () => expect((await search(other, {})).decisions).toHaveLength(2));
    const last = await lost.decide(request);
    await lost.stop();
    rmSync(lost.stateDir, { recursive: true });
    expect((await other.call("GET", `/v1/decisions/${last.decision_id}`)).body.hops).toEqual(own.hops);
    expect(
      (await other.call("GET", `/v1/decisions/${id.replace(/.$/, (digit) => (digit === "0" ? "1" : "0"))}`)).status,
    ).toBe(404);
  });

  test("it obeys retention", async () => {
    const store = await newDatabase();
    const service = await startService({ store, decision_log: { retention_days: SECONDS } });
    await service.decide(service.chain.grant(["crm.read"]).act());
    expect((await search(service, {})).decisions).toHaveLength(1);
    await sleep(3500);
    await service.stop();
    await service.start();
    await eventually(async () => expect((await search(service, {})).decisions).toEqual([]));
  });
});

test("a sink gets every line in order across an outage and a crash, and retention keeps what it has not got", async () => {
  const sink = { status: 503, lines: [], keys: new Set() };
  const port = await serve(
    createServer(async (request, response) => {
      const body = await text(request);
      sink.keys.add(request.headers["x-key"]);
      if (sink.status === 200) sink.lines.push(...body.split("\n").slice(0, -1));
      response.writeHead(sink.status).end();
    }),
  );
  const headers = join(scratch({ headers: "X-Key: k" }), "headers");
  const service = await startService({
    decision_log: { retention_days: SECONDS, sink: { url: `http://127.0.0.1:${port}`, headers_file: headers } },
  });
  const requests = Array(3).fill(service.chain.grant(["crm.read"]).act());
  const missed = await decideInTurn([service], requests);
  await sleep(3500);
  expect(await service.metric('hopgate_log_unshipped_bytes{destination="sink"}')).toBeGreaterThan(3000);
  await service.stop("SIGKILL");
  const [oldest] = service.logFiles();
  const written = service.logFiles().flatMap((path) => readFileSync(path, "utf8").split("\n").slice(0, -1));
  sink.status = 200;
  const later = await decideInTurn([await service.start()], requests);
  const arrived = () => idsOf(sink.lines.map((line) => JSON.parse(line))).filter(Boolean);
  await eventually(() => expect(arrived()).toEqual(idsOf([...missed, ...later])));
  expect([sink.lines.slice(0, written.length), [...sink.keys]]).toEqual([written, ["k"]]);
  await eventually(() => expect(service.logFiles()).not.toContain(oldest));
  await service.stop();
  await service.start();
  await service.stop();
  expect(arrived()).toHaveLength(6);
});

test("a log directory that is moved away is noticed, and verify says what is missing", async () => {
  const service = await startService();
  renameSync(join(service.stateDir, "decisions"), join(service.dir, "moved"));
  await eventually(async () => expect(await service.metric("hopgate_log_interruptions_total")).toBe(1));
  await eventually(() => service.decide(service.chain.grant(["crm.read"]).act()));
  expect((await service.cli("audit", "verify")).stdout).toContain("was removed");
});

const canMount = (await run("unshare", ["-rm", "mount", "-t", "tmpfs", "none", scratch()])).status === 0;

(canMount ? test : test.skip)("on a full disk an admin still revokes, and retention makes room again", async () => {
  const disk = scratch();
  const launcher = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=10m none "$0" && exec "$@"', disk];
  const service = await startService({ state_dir: disk, decision_log: { max_file_mb: 1 } }, undefined, { launcher });
  const chain = service.chain.grant(["crm.read"], { to: newAgent() });
  const large = chain.act("crm.read", { args: { text: "x".repeat(60_000) } });
  for (let n = 0; n < 500 && (await service.post(large)).status === 200; n++);
  await sleep(2500);
  expect((await service.post(large)).body.detail).toBe("The decision log's disk is full");
  await service.revoke({ grantee: chain.holder.id });
  service.configure({ decision_log: { max_file_mb: 1, retention_days: 2 * SECONDS } });
  await eventually(async () => expect(await service.outcome(chain.act())).toBe("freshness/revoked"));
});
