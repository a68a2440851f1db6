// A tool call against Cerbos, which does far less: one rule over attributes that something else has verified, and no log.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { eventually, freePort, scratch } from "../kit/machine.js";
import {
  ask,
  compareRates,
  data,
  extend,
  load,
  newService,
  parentOf,
  requestFile,
  SERVER_CORE,
  times,
  withService,
} from "./harness.js";

const CONDITION = "R.attr.path.startsWith(P.attr.directory) && R.attr.rows <= P.attr.max_rows";
const rules = [
  { actions: ["read"], roles: ["agent"], effect: "EFFECT_ALLOW", condition: { match: { expr: CONDITION } } },
];
const check = (n, rows = n % 1999) => ({
  principal: {
    id: `agent-${n % 1000}`,
    roles: ["agent"],
    attr: { directory: `${data}/reports/acme/`, max_rows: 2000 },
  },
  resources: [
    {
      actions: ["read"],
      resource: { kind: "file", id: `${n % 100}`, attr: { path: `${data}/reports/acme/${n % 100}.csv`, rows } },
    },
  ],
});

const address = `127.0.0.1:${await freePort()}`;
const cwd = scratch({
  "policies/file.json": {
    apiVersion: "api.cerbos.dev/v1",
    resourcePolicy: { version: "default", resource: "file", rules },
  },
  "cerbos.yaml": {
    server: { httpListenAddr: address, grpcListenAddr: `127.0.0.1:${await freePort()}` },
    storage: { driver: "disk", disk: { directory: "policies" } },
    telemetry: { disabled: true },
  },
});
const [command, ...args] = [...SERVER_CORE, "cerbos", "server", "--config", "cerbos.yaml", "--log-level", "error"];
const env = { ...process.env, GOGC: "800", CERBOS_NO_TELEMETRY: "1" };
const cerbos = spawn(command, args, { cwd, env, stdio: "ignore" });
const url = `http://${address}/api/check/resources`;

const chains = times(1000, (n) => extend(parentOf(n), n));
const calls = requestFile(times(10_000, (n) => ask("act", chains[n % 1000], n)));
const checks = requestFile(times(10_000, (n) => check(n)));
try {
  const tooMany = { method: "POST", body: JSON.stringify(check(0, 2001)) };
  await eventually(async () => assert.match(await (await fetch(url, tooMany)).text(), /EFFECT_DENY/));
  await withService(newService(), (service) =>
    compareRates(
      "a tool call",
      () => load(url, checks, 4, "cycle", "EFFECT_ALLOW"),
      () => load(`${service.url}/v1/decide`, calls, 4),
      { unit: "times Cerbos, which does less" },
    ),
  );
} finally {
  if (cerbos.kill()) await once(cerbos, "exit");
}
