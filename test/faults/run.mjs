// npm run test:faults: the long form, 60 kills on each store.
import { runCampaign } from "./campaign.js";

for (const kind of ["embedded", "postgres"]) console.log(kind, await runCampaign(kind, 60, 3));
