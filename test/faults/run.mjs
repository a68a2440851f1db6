// npm run test:faults: the long form, with 60 kills on each store.
import assert from "node:assert/strict";
import { runCampaign } from "./campaign.js";
import { besideEachAbuse } from "./noisy-neighbour.js";

const p99s = await besideEachAbuse(10);
console.log("another client's p99 in ms, beside", p99s);
assert.ok(Math.max(...Object.values(p99s)) < 100, "an abusive client kept another waiting");
for (const kind of ["embedded", "postgres"]) console.log(kind, await runCampaign(kind, 60, 3));
