// Keeps a service under load while faults are done to it, then checks what it promised. Linux only.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { SqliteConnection } from "../../dist/service/state/sqlite-connection.js";
import { findDecision } from "../../dist/service/audit/read.js";
import { eventually, sleep } from "../kit/machine.js";
import { newDatabase, query, startPostgres, startProxy } from "../kit/postgres.js";
import { Service } from "../kit/service.js";

const CLIENTS = 8;
const CAP = 40;
const MAX_REQUESTS = 2_000_000;

/** What the clients were told. */
class Witness {
  answered = [];
  revoked = new Set();
  /** For each budgeted chain, how many acts were allowed. */
  spent = new Map();
  violations = [];
  refused = 0;
  running = true;

  constructor(nodes) {
    this.nodes = nodes;
    this.renew();
  }

  renew() {
    const { chain } = this.nodes[0];
    this.budgeted = chain.grant(["crm.read"], { constraints: [{ key: "max_calls", max_subtree: CAP }] });
    this.spent.set(this.budgeted, 0);
    this.doomed ??= chain.grant(["crm.read"]);
  }

  /** Undefined if there was no answer: the request may or may not have taken effect. */
  async ask(node, request) {
    const { status, body } = await node
      .post(request)
      .catch((error) => (error instanceof assert.AssertionError ? Promise.reject(error) : {}));
    if (status === 200) this.answered.push([node, body.decision_id, body.allow]);
    else this.refused++;
    return status === 200 ? body : undefined;
  }

  async step(node, turn) {
    const { budgeted, doomed } = this;
    if (turn % 4 < 2) {
      const decision = await this.ask(node, budgeted.act());
      if (decision?.allow) this.spent.set(budgeted, this.spent.get(budgeted) + 1);
      else if (decision && budgeted === this.budgeted) this.renew();
    } else if (turn % 4 === 2) {
      const request = doomed.act("crm.read", { proof: doomed.proof(doomed.holder.key) });
      const twice = await Promise.all([this.ask(node, request), this.ask(this.nodes[0], request)]);
      if (twice.every((decision) => decision?.allow)) this.violations.push("a proof was accepted twice");
    } else if (turn % 40 === 3) {
      this.doomed = node.chain.grant(["crm.read"]);
      const { status } = await node.call("POST", "/v1/revocations", { grantee: doomed.holder.id }).catch(() => ({}));
      if (status !== 201) return;
      this.revoked.add(doomed);
      await Promise.all(this.nodes.map((each) => this.expectRevoked(each, doomed)));
    } else if (this.revoked.size > 0) {
      await this.expectRevoked(node, [...this.revoked].at(turn % this.revoked.size));
    }
  }

  async expectRevoked(node, chain) {
    if ((await this.ask(node, chain.act()))?.allow) this.violations.push("an allow after an answered revocation");
  }

  async work(client) {
    for (let turn = client; this.running && turn < MAX_REQUESTS / CLIENTS; turn++) {
      await this.step(this.nodes[(turn >> 2) % this.nodes.length], turn);
      await sleep(1);
    }
  }
}

async function during(ms, apply, undo) {
  await apply();
  await sleep(ms);
  await undo();
}

function commonFaults(nodes) {
  const pick = (round) => nodes[round % nodes.length];
  // A file size limit of nothing fails each write as a full disk would, even for root.
  const limitFiles = (node, limit) =>
    node.workerPids().forEach((pid) => execFileSync("prlimit", ["--pid", String(pid), `--fsize=${limit}:unlimited`]));
  return {
    kills: [
      (round) => process.kill(pick(round).workerPids()[(round >> 1) % 2], "SIGKILL"),
      (round) =>
        pick(round >> 1)
          .stop("SIGKILL")
          .then(() => pick(round >> 1).start()),
    ],
    outages: {
      "the disk is full": () =>
        during(
          1500,
          () => limitFiles(nodes[0], 0),
          () => limitFiles(nodes[0], "unlimited"),
        ),
    },
  };
}

async function embedded() {
  const nodes = [new Service({ workers: 2 })];
  const { kills, outages } = commonFaults(nodes);
  const lock = () => {
    const db = new SqliteConnection(nodes[0].stateDir);
    return during(
      2500,
      () => db.run("BEGIN IMMEDIATE"),
      () => db.close(),
    );
  };
  return { nodes, kills, outages: { ...outages, "the store is locked": lock }, close: () => undefined };
}

async function replicated() {
  const postgres = await startPostgres();
  const store = await newDatabase(postgres.url);
  const proxy = await startProxy(store);
  const first = new Service({ workers: 2, store });
  const nodes = [first, new Service({ workers: 2, store: proxy.url }, first.issuer)];
  const { kills, outages } = commonFaults(nodes);
  const rename = (from, to) => () => query(store, `ALTER TABLE ${from} RENAME TO ${to}`);
  return {
    nodes,
    kills,
    outages: {
      ...outages,
      "PostgreSQL crashes": () => during(1200, postgres.crash, postgres.start),
      "a connection stalls": () =>
        during(
          3000,
          () => proxy.stall(true),
          () => proxy.stall(false),
        ),
      "the store is unwritable": () => during(500, rename("hopgate_totals", "away"), rename("away", "hopgate_totals")),
    },
    close: () => [proxy.close(), postgres.remove()][1],
  };
}

/** Throws if a promise was broken. Otherwise returns what was done. */
export async function runCampaign(kind, killCount, outageRounds) {
  const { nodes, kills, outages, close } = await (kind === "postgres" ? replicated() : embedded());
  let slowestMs = 0;
  const recover = async () => {
    const startedAt = performance.now();
    await sleep(50);
    await eventually(async () => {
      for (const node of nodes)
        assert.ok(
          node.workerPids().length === 2 && (await node.call("GET", "/readyz")).status === 200,
          "the service did not come back by itself",
        );
    }, 30);
    slowestMs = Math.max(slowestMs, performance.now() - startedAt);
  };
  const witness = new Witness(nodes);
  try {
    await Promise.all(nodes.map((node) => node.start()));
    const load = Promise.all(Array.from({ length: CLIENTS }, (_, client) => witness.work(client)));
    const faults = Array.from({ length: killCount }, (_, round) => () => kills[round % 2](round >> 1));
    const others = Array(outageRounds).fill(Object.values(outages)).flat();
    for (const [index, outage] of others.entries())
      faults.splice(Math.floor(((index + 1) * faults.length) / (others.length + 1)), 0, outage);
    for (const fault of faults) await sleep(150).then(fault).then(recover);
    witness.running = false;
    await load;

    assert.deepEqual(witness.violations, []);
    for (const [chain, allowed] of witness.spent) {
      const [{ remaining }] = (await nodes[0].decide(chain.request("send", []))).budgets;
      assert.ok(allowed <= CAP, `${allowed} acts were allowed under a budget of ${CAP}`);
      assert.ok(remaining <= CAP - allowed, "an answered debit was lost");
    }
    for (const chain of witness.revoked) assert.equal(await nodes[0].outcome(chain.act()), "freshness/revoked");
    await Promise.all(nodes.map((node) => node.stop()));
    for (const [node, id, allow] of witness.answered)
      assert.equal(
        findDecision(join(node.stateDir, "decisions"), id)?.record.allow,
        allow,
        `the answered decision ${id} was lost`,
      );
    for (const node of nodes) assert.deepEqual((await node.cli("audit", "verify", "--json")).json.problems, []);
    const { answered, refused, revoked, spent } = witness;
    return {
      kills: killCount,
      outages: others.length,
      decisions: answered.length,
      unanswered: refused,
      revocations: revoked.size,
      budgets: spent.size,
      slowestRecoveryMs: Math.round(slowestMs),
    };
  } finally {
    witness.running = false;
    await Promise.all(nodes.map((node) => node.stop("SIGKILL")));
    await close();
  }
}
