// Keeps a service under load while faults are done to it, then checks what it promised. Linux only.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { SqliteConnection } from "../../dist/service/state/sqlite-connection.js";
import { findDecision } from "../../dist/service/audit/read.js";
import { cli, eventually, scratch, sleep } from "../kit/machine.js";
import { newDatabase, query, startPostgres, startProxy } from "../kit/postgres.js";
import { client, Service } from "../kit/service.js";

const CLIENTS = 8;
const CAP = 40;
const MAX_REQUESTS = 2_000_000;

const RULES = `package hopgate.site
limit contains {"code": "texts", "key": input.principal, "per": "month", "max": ${CAP}, "amount": 1} if input.task.actions[_].scope == "sms.send"
mark contains "seen" if input.task.actions[_].scope == "hr.read"
deny contains {"code": "leak"} if { "seen" in input.marks; input.task.actions[_].scope == "mail.send" }
needs_approval contains {"code": "payment"} if input.task.actions[_].scope == "pay.send"`;

/** As a bundle, so that a restart need not compile it. */
async function sharedConfig() {
  const bundle = join(scratch(), "bundle.json");
  assert.equal((await cli(["policy", "build", scratch({ "site/a.rego": RULES }), "--out", bundle])).status, 0);
  const clients = [
    client("runtime", { enforcer: true, acts_for: ["*"] }),
    client("admin", { roles: ["admin", "approver"] }),
  ];
  return { workers: 2, policy_bundle: bundle, clients };
}

/** What the clients were told. */
class Witness {
  answered = [];
  revoked = new Set();
  /** For each budgeted chain, how many acts were allowed. */
  spent = new Map();
  /** For each principal's chain, how many acts were allowed under the limit. */
  limited = new Map();
  marked = [];
  usedApprovals = new Set();
  violations = [];
  refused = 0;
  running = true;

  constructor(nodes) {
    this.nodes = nodes;
    this.renew();
    this.nextPrincipal();
  }

  nextPrincipal() {
    this.texter = this.nodes[0].chain.grant(["sms.send"], { claims: { sub: `acct:${this.limited.size}` } });
    this.limited.set(this.texter, 0);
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

  async text(node) {
    const { texter } = this;
    const decision = await this.ask(node, texter.act("sms.send"));
    if (decision?.allow) this.limited.set(texter, this.limited.get(texter) + 1);
    else if (decision && texter === this.texter) this.nextPrincipal();
  }

  async readThenMail(node, turn) {
    const chain = node.chain.grant(["hr.read", "mail.send"]);
    if ((await this.ask(node, chain.act("hr.read")))?.allow) this.marked.push(chain);
    const earlier = this.marked[turn % this.marked.length];
    if (earlier && (await this.ask(node, earlier.act("mail.send")))?.allow) this.violations.push("a mark was lost");
  }

  /** Each approved payment is asked for on every node at once, and again later, perhaps after a crash. */
  async pay(node) {
    const request = node.chain.grant(["pay.send"]).act("pay.send");
    const id = (await this.ask(node, request))?.approval?.id;
    if (id) await node.call("POST", `/v1/approvals/${id}`, { approve: true }).catch(() => undefined);
    const requests = [request, request, this.lastPayment ?? request];
    this.lastPayment = request;
    const decisions = await Promise.all(requests.map((one, n) => this.ask(this.nodes[n % this.nodes.length], one)));
    for (const { approval } of decisions.filter((decision) => decision?.allow)) {
      if (this.usedApprovals.has(approval.id)) this.violations.push("an approval was used twice");
      this.usedApprovals.add(approval.id);
    }
  }

  async expectRevoked(node, chain) {
    if ((await this.ask(node, chain.act()))?.allow) this.violations.push("an allow after an answered revocation");
  }

  async work(first) {
    for (let turn = first; this.running && turn < MAX_REQUESTS / CLIENTS; turn++) {
      const node = this.nodes[(turn >> 2) % this.nodes.length];
      await this.step(node, turn);
      if (turn % 3 === 0) await this.text(node);
      if (turn % 23 === 1) await this.readThenMail(node, turn);
      if (turn % 23 === 2) await this.pay(node);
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
  const nodes = [new Service(await sharedConfig())];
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
  const config = await sharedConfig();
  const first = new Service({ ...config, store });
  const nodes = [first, new Service({ ...config, store: proxy.url }, first.issuer)];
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
    const load = Promise.all(Array.from({ length: CLIENTS }, (_, first) => witness.work(first)));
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
    for (const [chain, allowed] of witness.limited) {
      const [{ remaining }] = (await nodes[0].decide(chain.request("send", [{ scope: "sms.send" }]))).limits;
      assert.ok(
        remaining >= 0 && remaining <= CAP - allowed,
        `${allowed} acts under a limit of ${CAP} left ${remaining}`,
      );
    }
    for (const chain of witness.marked) assert.equal(await nodes[0].outcome(chain.act("mail.send")), "site/leak");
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
      limits: witness.limited.size,
      marks: witness.marked.length,
      approvals: witness.usedApprovals.size,
      slowestRecoveryMs: Math.round(slowestMs),
    };
  } finally {
    witness.running = false;
    await Promise.all(nodes.map((node) => node.stop("SIGKILL")));
    await close();
  }
}
