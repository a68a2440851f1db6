// What the SDK adds to a tool call and to a hop, and how long the commands take.
import assert from "node:assert/strict";
import { ClientFactory } from "@a2a-js/sdk/client";
import { createServer } from "node:http";
import express from "express";
import { guardClient, withGrant } from "../../dist/sdk/a2a/index.js";
import { mountAgent, requestOf } from "../../dist/demo/agent.js";
import { delegate, Hopgate } from "../../dist/sdk/index.js";
import { cli, listening, ROOT, run, scratch } from "../kit/machine.js";
import { TOKENS } from "../kit/service.js";
import { Chain, newAgent } from "../kit/tokens.js";
import { issuer, median, newService, timeEach, times, withService } from "./harness.js";

const report = (name, ms) => console.log(`${name}: ${ms.toFixed(ms < 10 ? 2 : 0)} ms`);
const [sender, receiver] = [newAgent(), newAgent()];

await withService(newService({ time_zones: ["Europe/Berlin"] }), async (service) => {
  const gateOf = ({ id, key }) =>
    new Hopgate({ url: service.url, token: TOKENS.runtime, agent: { id, key: key.privateJwk } });
  const gate = gateOf(sender);
  const tool = gate.tool({ scope: "crm.read" }, () => "ran");
  const files = {};
  for (const [hops, scopeCount] of [
    [2, 3],
    [15, 30],
  ]) {
    const scopes = ["crm.read", "task:delegate", ...times(scopeCount - 2, (n) => `s${n}.read`)];
    const { tokens: chain } = times(hops, () => 0).reduce(
      (above) => above.grant(scopes, { to: sender }),
      new Chain(issuer),
    );
    const size = `${hops} hops of ${scopeCount} scopes`;
    files[size] = `${scratch({ chain })}/chain`;
    report(
      `a tool call, ${size}`,
      await gate.run({ chain }, () => timeEach(3000, async () => assert.equal(await tool({}), "ran"))),
    );
    report(
      `delegate(), ${size}`,
      await timeEach(300, () =>
        delegate({ chain, key: gate.agent.key, to: { id: receiver.id, key: receiver.key.jwk }, scopes }),
      ),
    );

    const hopTime = async (guarded) => {
      const app = express();
      const server = createServer(app);
      const site = { app, url: `http://127.0.0.1:${await listening(server)}` };
      await mountAgent({
        name: "receiver",
        site,
        gate: guarded ? gateOf(receiver) : undefined,
        answer: async () => "ok",
      });
      const client = await (guarded ? guardClient(gate) : new ClientFactory()).createFromUrl(site.url);
      return gate
        .run({ chain }, () =>
          timeEach(500, () => client.sendMessage(requestOf("go"), withGrant({ to: receiver.id, scopes }))),
        )
        .finally(() => server.close().closeAllConnections());
    };
    const [bare, guarded] = [await hopTime(false), await hopTime(true)];
    report(`an A2A hop, ${size}: ${bare.toFixed(2)} ms unguarded, and the guards add`, guarded - bare);
  }

  const command = (...args) =>
    timeEach(2, async () =>
      assert.equal(
        (
          await cli(args, {
            env: { HOPGATE_CONFIG: service.configFile, HOPGATE_URL: service.url, HOPGATE_TOKEN: TOKENS.runtime },
          })
        ).status,
        0,
      ),
    );
  report("node alone", await timeEach(3, () => run(process.execPath, ["-e", ""])));
  report(
    "importing the SDK",
    await timeEach(3, () => run(process.execPath, ["-e", 'import("hopgate")'], { cwd: ROOT })),
  );
  report("hopgate --help", await command("--help"));
  for (const [size, file] of Object.entries(files)) {
    report(`hopgate verify, ${size}`, await command("verify", file));
    report(`hopgate decide, ${size}`, await command("decide", file, "--scope", "crm.read"));
  }
  report("hopgate policy test, the examples", await command("policy", "test", `${ROOT}/policies/examples`));
});

const starts = [];
for (let n = 0; n < 5; n++) {
  const [service, startedAt] = [newService(), performance.now()];
  await service.start();
  starts.push(performance.now() - startedAt);
  await service.stop();
}
report("hopgate serve, until it listens", median(starts));
