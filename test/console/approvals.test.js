// With SCREENSHOTS=<directory>, this also saves the page.
import { expect, test } from "@jest/globals";
import { chromium } from "playwright-core";
import { afterThisTest, startService } from "../kit/lifecycle.js";
import { onPath, scratch } from "../kit/machine.js";
import { LARGE_PAYMENT } from "../kit/rules.js";
import { client } from "../kit/service.js";

(onPath("chromium") ? test : test.skip)(
  "on a phone, an approver sees each argument as text and answers in one step",
  async () => {
    const service = await startService({
      policy_dir: scratch({ "site/a.rego": LARGE_PAYMENT }),
      clients: [client("runtime", { enforcer: true, acts_for: ["*"] }), client("controller", { roles: ["approver"] })],
    });
    const chain = service.chain.grant(["pay.send"]);
    const memo = `<b>bold</b> \u202e${"x".repeat(300)}`;
    const requests = [750, 800].map((amount) => chain.act("pay.send", { args: { amount, memo } }));
    for (const request of requests) await service.decide(request);
    const browser = await chromium.launch({
      executablePath: onPath("chromium"),
      args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    });
    afterThisTest(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 375, height: 740 } });
    await page.goto(`${service.url}/console`);
    await page.getByLabel("token").fill("controller-token-0123456789");
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByText("2 waiting").waitFor();
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/approvals.png` });

    const shown = await page.locator("article").first().innerText();
    for (const text of [
      "A large payment",
      chain.holder.id,
      "acct:finance@acme.example",
      '"amount": 750',
      "<b>bold</b> \\u{202e}x",
    ])
      expect(shown).toContain(text);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
    await page.getByRole("button", { name: "Approve" }).first().click();
    await page.getByText("Approved. 1 waiting").waitFor();
    await page.getByRole("button", { name: "Reject" }).click();
    await page.getByText("Rejected. 0 waiting").waitFor();
    expect([await service.outcome(requests[0]), await service.outcome(requests[1])]).toEqual([
      "allow",
      "site/approval_rejected",
    ]);
  },
);
