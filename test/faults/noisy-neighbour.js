// Beside any one abusive client, another keeps its answers and an admin can revoke.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { Client } from "undici";
import { scratch, sleep } from "../kit/machine.js";
import { client, Service, TOKENS } from "../kit/service.js";
import { newAgent } from "../kit/tokens.js";

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const noisy = newAgent();
const NOISY_TOKEN = "noisy-token-0123456789";

const posting = (path, body, length = Buffer.byteLength(body)) =>
  `POST ${path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${NOISY_TOKEN}\r\ncontent-length: ${length}\r\n\r\n${body}`;
const deciding = (connections, request) => ({
  connections,
  isRepeated: true,
  request: posting("/v1/decide", JSON.stringify(request)),
});

const ABUSES = {
  "stalled uploads": () => ({ connections: 64, request: posting("/v1/decide", " ".repeat(2 ** 20 - 1), 2 ** 20) }),
  "small stalled uploads": () => ({ connections: 1200, request: posting("/v1/revocations", "{", 100) }),
  "idle connections": () => ({ connections: 2500, request: "GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n" }),
  "pipelined metrics": () => ({
    connections: 64,
    reads: false,
    request: "GET /metrics HTTP/1.1\r\nhost: x\r\n\r\n".repeat(1500),
  }),
  "a flood of decisions": ({ own }) => deciding(1000, own.act()),
  "large bodies": ({ own }) =>
    deciding(24, own.act("crm.read", { args: { rows: times(20_000, (n) => ({ n, text: "x".repeat(20) })) } })),
  "directory walks": ({ own, data }) => deciding(200, own.act("fs:read", { resource: data })),
  async "its own revocations"({ service, own, data }) {
    const scopeOf = (n) => `fs:read:/elsewhere/${"x".repeat(3000)}/${n}`;
    await Promise.all(
      times(10, async (lane) => {
        for (let n = lane; n < 1000; n += 10)
          await service.revoke({ issuer: noisy.id, scope: scopeOf(n) }, NOISY_TOKEN);
      }),
    );
    const child = own.grant(["crm.read", `fs:read:${data}`], { to: noisy });
    assert.equal(await service.outcome(child.act()), "allow");
    return deciding(200, child.act());
  },
};

/** The 99th percentile of another client's waits, in ms, beside each abuse. It asks a hundred times a second. */
export async function besideEachAbuse(seconds, names = Object.keys(ABUSES)) {
  const data = scratch(Object.fromEntries(times(10_000, (n) => [String(n), ""])));
  const service = new Service({ filesystem_roots: [data] });
  service.configure({ clients: [...service.config.clients, client("noisy", { acts_for: [noisy.id] })] });
  await service.start({ launcher: ["prlimit", "--nofile=2048"] });
  const own = service.chain.grant(["crm.read", `fs:read:${data}`, "task:delegate"], { to: noisy });
  const connection = new Client(service.url);
  const ask = async (chain) => {
    const headers = { authorization: `Bearer ${TOKENS.runtime}` };
    const { body } = await connection.request({
      method: "POST",
      path: "/v1/decide",
      headers,
      body: JSON.stringify(chain.act()),
    });
    return (await body.json()).allow;
  };
  const p99s = {};
  try {
    for (const name of names) {
      const chain = service.chain.grant(["crm.read"]);
      const abuse = await ABUSES[name]({ service, own, data });
      await ask(chain);
      const abuser = fork(new URL("abuser.mjs", import.meta.url), { execArgv: [] });
      try {
        abuser.send({ port: Number(new URL(service.url).port), ...abuse });
        const waits = [];
        for (const end = performance.now() + 1000 * seconds; performance.now() < end; await sleep(10)) {
          const askedAt = performance.now();
          assert.equal(await ask(chain), true, `beside ${name}`);
          waits.push(performance.now() - askedAt);
        }
        p99s[name] = Math.round(waits.sort((a, b) => a - b)[Math.floor(0.99 * waits.length)]);
        await service.revoke({ grantee: chain.holder.id });
        assert.equal(await ask(chain), false, `beside ${name}`);
      } finally {
        abuser.kill("SIGKILL");
      }
    }
    return p99s;
  } finally {
    await connection.destroy();
    await service.stop("SIGKILL");
  }
}
