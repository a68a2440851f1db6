import { expect, test } from "@jest/globals";
import { runCampaign } from "./campaign.js";
import { besideEachAbuse } from "./noisy-neighbour.js";

(process.platform === "linux" ? test : test.skip).each(["embedded", "postgres"])(
  "the %s store keeps its promises through kills and outages",
  async (kind) => {
    const { decisions, unanswered, revocations, budgets, limits, marks, approvals } = await runCampaign(kind, 4, 1);
    // Without traffic of each kind, and some of it hit, the campaign would have shown nothing.
    expect(Math.min(decisions, unanswered, revocations, budgets - 1, limits - 1, marks, approvals)).toBeGreaterThan(0);
  },
  180_000,
);

(process.platform === "linux" ? test : test.skip)(
  "beside each kind of abuse, another client is answered and an admin revokes",
  async () => {
    expect(Object.keys(await besideEachAbuse(1))).toHaveLength(8);
  },
  120_000,
);
