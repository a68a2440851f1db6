// The server's peak memory over a million distinct chains. Each is asked about twice, since only then is it cached.
// Then `audit verify` over the log that they made.
import assert from "node:assert/strict";
import { Pool } from "undici";
import { cli } from "../kit/machine.js";
import { TOKENS } from "../kit/service.js";
import { ask, extend, memoryMb, newService, parentOf, times, withService } from "./harness.js";

const CHAINS = Number(process.env.CHAINS ?? 1_000_000);

const service = newService();

await withService(service, async () => {
  const pool = new Pool(service.url);
  const parents = times(1000, (n) => parentOf(n));
  let next = 0;
  await Promise.all(
    times(32, async () => {
      for (let n = next++; n < CHAINS; n = next++) {
        // One in ten has a new root as well.
        if (n % 10 === 0) parents[(n / 10) % 1000] = parentOf(n);
        const body = JSON.stringify(ask("act", extend(parents[n % 1000], n), n));
        for (let sighting = 0; sighting < 2; sighting++) {
          const answer = await pool.request({
            method: "POST",
            path: "/v1/decide",
            headers: { authorization: `Bearer ${TOKENS.runtime}` },
            body,
          });
          assert.match(await answer.body.text(), /"allow":true/);
        }
        if ((n + 1) % (CHAINS / 10) === 0)
          console.log(
            `${n + 1} chains: ${memoryMb(service.process.pid, "VmRSS")} MB now, ${memoryMb(service.process.pid, "VmHWM")} MB at most`,
          );
      }
    }),
  );
  await pool.close();
});

const startedAt = performance.now();
const { status, stdout } = await cli(["audit", "verify", "--config", service.configFile], { timeout: 1_800_000 });
assert.equal(status, 0);
console.log(`audit verify: ${((performance.now() - startedAt) / 1000).toFixed(0)} s. ${stdout.split("\n")[0]}`);
