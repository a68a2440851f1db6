import { expect, test } from "@jest/globals";
import { serviceForAll } from "../kit/lifecycle.js";
import { scratch } from "../kit/machine.js";
import { LARGE_PAYMENT } from "../kit/rules.js";
import { client } from "../kit/service.js";
import { afterPolls, browserForAll, button, describeInChromium, overflowing, PHONE, shoot } from "./browser.js";

const APPROVER = "controller-token-0123456789";

describeInChromium("the console's approvals, on a phone with an approver's token", () => {
  const service = serviceForAll({
    policy_dir: scratch({ "site/a.rego": LARGE_PAYMENT }),
    clients: [client("runtime", { enforcer: true, acts_for: ["*"] }), client("controller", { roles: ["approver"] })],
  });
  const open = browserForAll();
  const openApprovals = () => open(service.url, "", { token: APPROVER, viewport: PHONE });
  const chain = service.chain.grant(["pay.send"]);
  const payment = (amount, memo) => chain.act("pay.send", { args: { amount, memo } });
  const cardFor = (page, amount) => page.locator("article", { hasText: `"amount": ${amount}` });

  test("each argument is text, and an answer takes one step", async () => {
    const requests = [750, 800].map((amount) => payment(amount, `<b>bold</b> \u202e${"x".repeat(300)}`));
    for (const request of requests) await service.decide(request);
    const page = await openApprovals();
    await page.getByText("2 waiting").waitFor();
    await shoot(page, "approvals");
    const shown = await cardFor(page, 750).innerText();
    for (const text of ["A large payment", chain.holder.id, "acct:finance@acme.example", "<b>bold</b> \\u{202e}x"])
      expect(shown).toContain(text);
    expect(await overflowing(page)).toEqual([]);
    expect(await page.getByRole("navigation").getByRole("link").allTextContents()).toEqual(["Approvals"]);

    await button(cardFor(page, 750), "Approve").dblclick();
    await cardFor(page, 750).getByText("Approved.").waitFor();
    await button(cardFor(page, 800), "Reject").click();
    await cardFor(page, 800).getByText("Rejected.").waitFor();
    await page.getByText("0 waiting").waitFor();
    expect(await page.getByRole("alert").count()).toBe(0);
    expect([await service.outcome(requests[0]), await service.outcome(requests[1])]).toEqual([
      "allow",
      "site/approval_rejected",
    ]);
  });

  test("no card moves for an answer, a newcomer, a failure or an outage", async () => {
    const { approval } = await service.decide(payment(601));
    for (const amount of [602, 603]) await service.decide(payment(amount));
    const page = await openApprovals();
    await page.getByText("3 waiting").waitFor();
    await cardFor(page, 603).getByLabel("Note").fill("Checked by phone");
    const places = () =>
      page
        .locator("article")
        .evaluateAll((cards) =>
          cards
            .slice(0, 3)
            .map((card) => [
              card.querySelector("pre").textContent,
              card.getBoundingClientRect().top + card.ownerDocument.defaultView.scrollY,
            ]),
        );
    const before = await places();

    await service.call("POST", `/v1/approvals/${approval.id}`, { approve: false }, APPROVER);
    await service.decide(payment(604));
    await afterPolls(cardFor(page, 601).getByText("No longer pending"));
    await afterPolls(cardFor(page, 604));
    expect(await places()).toEqual(before);

    await page.route("**/v1/**", (route) => route.abort());
    await button(cardFor(page, 602), "Approve").click();
    await cardFor(page, 602).getByText("Not confirmed").waitFor();
    await afterPolls(page.getByText("Not current"));
    await afterPolls(page.locator(".outage"));
    await shoot(page, "approvals-outage");
    expect([await places(), await page.getByText("Approved.").count()]).toEqual([before, 0]);

    await page.unrouteAll();
    await button(cardFor(page, 602), "Approve").click();
    await cardFor(page, 602).getByText("Approved.").waitFor();
    expect(await places()).toEqual(before);

    await button(page, "Clear settled").click();
    await cardFor(page, 601).waitFor({ state: "detached" });
    expect(await page.locator("article").count()).toBe(2);
    expect(await cardFor(page, 603).getByLabel("Note").inputValue()).toBe("Checked by phone");
  });
});
