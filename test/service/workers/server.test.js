import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { expect, test } from "@jest/globals";
import { CA, certificate, server } from "../../kit/endpoints.js";
import { afterThisTest, startService } from "../../kit/lifecycle.js";
import { eventually, scratch, sleep } from "../../kit/machine.js";
import { Service, TOKENS } from "../../kit/service.js";

const ALLOWED = 'hopgate_decisions_total{phase="act",decision="allow"}';

test.each([1, 2])(
  "with %i workers, SIGTERM lets a request in flight finish, and leaves no process",
  async (workers) => {
    const service = await startService({ workers });
    const children = service.workerPids();
    const body = JSON.stringify(service.chain.grant(["crm.read"]).act());
    const slow = httpRequest(`${service.url}/v1/decide`, {
      method: "POST",
      headers: { authorization: `Bearer ${TOKENS.runtime}`, "content-length": body.length, expect: "100-continue" },
    });
    await once(slow, "continue");
    const stopped = service.stop();
    await sleep(300);
    const [response] = await once(slow.end(body), "response");
    expect(JSON.parse((await response.toArray()).join("")).allow).toBe(true);
    expect(await stopped).toBe(0);
    for (const pid of children) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
    expect((await service.cli("audit", "verify", "--json")).json).toMatchObject({
      valid: true,
      decisions: 1,
      unsealed: 0,
    });
  },
);

test("a worker that dies is replaced, and what it counted and logged is kept", async () => {
  const service = await startService({ workers: 2 });
  const request = service.chain.grant(["crm.read"]).act();
  const decideTwenty = () => Promise.all(Array.from({ length: 20 }, () => service.decide(request)));
  expect(new Set((await decideTwenty()).map(({ decision_id: id }) => id[0]))).toEqual(new Set(["0", "1"]));
  expect(await service.metric(ALLOWED)).toBe(20);

  const [victim] = service.workerPids();
  process.kill(victim, "SIGKILL");
  await eventually(() => expect(service.workerPids().filter((pid) => pid !== victim)).toHaveLength(2));
  await eventually(async () => expect((await service.call("GET", "/readyz")).status).toBe(200));
  await decideTwenty();
  expect(await service.metric(ALLOWED)).toBe(40);
  expect(await service.metric("hopgate_workers_ready")).toBe(2);
  await service.stop();
  expect((await service.cli("audit", "verify", "--json")).json).toMatchObject({
    valid: true,
    decisions: 40,
    files: 3,
    unsealed: 0,
  });
});

test.each([1, 2])("with %i workers, a port that is taken is exit 2, with the remedy", async (workers) => {
  const { host } = new URL((await startService()).url);
  expect(await new Service({ listen: host, workers }).cli("serve")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/cannot listen on .*change listen/),
  });
});

test("a new TLS certificate is served without a restart, and a broken one is not", async () => {
  const [ca, directory] = [certificate(CA), scratch()];
  const [first, second] = [0, 1].map(() => certificate(server("IP:127.0.0.1"), ca));
  const tls = { cert_file: join(directory, "cert.pem"), key_file: join(directory, "key.pem") };
  const install = ({ certFile, keyFile }) => [
    copyFileSync(certFile, tls.cert_file),
    copyFileSync(keyFile, tls.key_file),
  ];
  install(first);
  const service = await startService({ tls });
  const served = async () => {
    const socket = connectTls({ host: "127.0.0.1", port: Number(new URL(service.url).port), ca: ca.cert });
    await once(socket, "secureConnect");
    return [socket.getPeerCertificate().raw.toString("hex"), socket.destroy()][0];
  };
  expect(await served()).toBe(first.der.toString("hex"));
  install(second);
  await eventually(async () => expect(await served()).toBe(second.der.toString("hex")));
  writeFileSync(tls.key_file, "broken");
  await eventually(() => expect(service.logged.at(-1).msg).toMatch(/rejected/));
  expect(await served()).toBe(second.der.toString("hex"));
});

test("overload is a 503 at once for the client that causes it, and passes when the load does", async () => {
  const service = await startService();
  const request = service.chain.grant(["crm.read"]).act("crm.read", { args: { text: "x".repeat(900_000) } });
  const hogs = Array.from({ length: 32 }, () =>
    connect(Number(new URL(service.url).port), "127.0.0.1").on("error", () => undefined),
  );
  afterThisTest(() => hogs.forEach((socket) => socket.destroy()));
  const head = `POST /v1/decide HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${TOKENS.runtime}\r\ncontent-length: ${1 << 20}`;
  for (const socket of hogs) socket.write(`${head}\r\n\r\n${" ".repeat((1 << 20) - 1)}`);
  // A request that is refused gives back what it held, so the hogs get there first.
  await sleep(1500);
  expect((await service.post(request)).body.detail).toMatch(/overloaded/);
  expect((await service.post(request, TOKENS.gateway)).status).toBe(200);
  for (const socket of hogs) socket.destroy();
  await eventually(async () => expect(await service.outcome(request)).toBe("allow"));
});

test("a worker that is stuck is replaced", async () => {
  const service = await startService({ workers: 2 });
  const [frozen] = service.workerPids();
  process.kill(frozen, "SIGSTOP");
  await eventually(() => expect(service.workerPids()).toEqual(expect.not.arrayContaining([frozen])), 40);
  await eventually(async () => expect((await service.call("GET", "/readyz")).status).toBe(200));
  expect(await service.metric("hopgate_workers_replaced_total")).toBe(1);
});
