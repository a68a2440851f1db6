// A log of a million decisions on a thousand chains, and the commands that read it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { MAIN } from "../kit/machine.js";
import {
  ask,
  extend,
  load,
  memoryMb,
  newService,
  parentOf,
  requestFile,
  timeEach,
  times,
  withService,
} from "./harness.js";

const chains = times(1000, (n) => extend(parentOf(n), n));
const requests = requestFile(times(10_000, (n) => ask("act", chains[n % 1000], n)));
const service = newService();

const first = await withService(service, async ({ url }) => {
  const { decision_id: id } = await service.decide(ask("act", chains[0], 0, { id: "the-first" }));
  let decisions = 0;
  for (let turn = 0; decisions < 1_000_000 && turn < 200; turn++)
    decisions += (await load(`${url}/v1/decide`, requests, 3)).answered;
  console.log(
    `${decisions} decisions, ${(service.logFiles().reduce((sum, path) => sum + statSync(path).size, 0) / decisions).toFixed(0)} bytes each`,
  );
  console.log(
    `GET /v1/decisions/{id}: ${(await timeEach(20, () => service.call("GET", `/v1/decisions/${id}`))).toFixed(1)} ms`,
  );
  const search = async () =>
    assert.equal((await service.call("GET", "/v1/decisions?task=the-first")).body.decisions.length, 1);
  console.log(`a search through the whole log: ${(await timeEach(1, search)).toFixed(0)} ms`);
  const alone = await load(`${url}/v1/decide`, requests, 3);
  const [beside] = await Promise.all([load(`${url}/v1/decide`, requests, 3), search()]);
  console.log(`decisions during that search: ${(beside.rate / alone.rate).toFixed(2)} of their throughput`);
  return id;
});

for (const args of [["verify"], ["replay"], ["search", "--task", "the-first"], ["show", first]]) {
  const startedAt = performance.now();
  const child = spawn(process.execPath, [MAIN, "audit", ...args, "--config", service.configFile]);
  let peak = 0;
  const watching = setInterval(() => {
    try {
      peak = memoryMb(child.pid, "VmHWM");
    } catch {
      // It has just exited.
    }
  }, 50);
  const [output, [status]] = await Promise.all([child.stdout.toArray(), once(child, "exit")]);
  clearInterval(watching);
  assert.equal(status, 0);
  console.log(
    `audit ${args[0]}: ${((performance.now() - startedAt) / 1000).toFixed(1)} s, ${peak} MB. ${output.join("").split("\n")[0].slice(0, 60)}`,
  );
}
