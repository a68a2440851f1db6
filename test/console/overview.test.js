import { writeFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { serviceForAll } from "../kit/lifecycle.js";
import { scratch, writeFiles } from "../kit/machine.js";
import { client } from "../kit/service.js";
import { afterPolls, alert, browserForAll, describeInChromium, expectRows, link, shoot } from "./browser.js";
import { named } from "./traffic.js";

const RULES = `package hopgate.site

deny contains {"code": "frozen", "message": "Exports are frozen"} if input.task.actions[_].scope == "crm.export"

warn contains {"code": "large_read", "message": "More than 1,000 rows"} if input.task.actions[_].args.rows > 1000

needs_approval contains {"code": "erasure", "message": "It cannot be undone"} if input.task.actions[_].scope == "crm.erase"
`;

describeInChromium("the console's overview", () => {
  const policyDir = scratch({ "site/a.rego": RULES });
  const agents = { enforcer: true, acts_for: ["spiffe://acme.example/*"] };
  const service = serviceForAll({
    policy_dir: policyDir,
    clients: [
      client("runtime", agents),
      client("trial", { ...agents, observe_until: new Date(Date.now() + 86_400_000).toISOString() }),
      client("admin", { roles: ["admin"] }),
    ],
  });
  const open = browserForAll();

  test("it counts what happens while it is open, and each count leads to its decisions", async () => {
    const page = await open(service.url);
    await link(page, "Allowed 0").waitFor();
    const chain = service.chain.grant(["crm.*"], { to: named("executor") });
    for (const rows of [1, 2, 5000]) await service.decide(chain.act("crm.read", { args: { rows } }));
    for (const scope of ["crm.export", "crm.export", "crm.erase"]) await service.decide(chain.act(scope));
    await service.decide(chain.act("pay.send"), "trial-token-0123456789");

    for (const total of ["Allowed 3", "Denied 4", "Denied, only observed 1", "Pending approvals 1"])
      await afterPolls(link(page, total));
    const ranking = (name) => page.getByRole("region", { name }).getByRole("link");
    expect(await ranking("Top reasons").first().textContent()).toBe("site/frozen 2");
    expect(await ranking("Top site rules").first().textContent()).toMatch(/frozen 2$/);
    expect(await ranking("Busiest agents").allTextContents()).toEqual([`${chain.holder.id} 7`]);
    expect(await ranking("Most denied agents").allTextContents()).toEqual([`${chain.holder.id} 4`]);
    expect(await ranking("Warnings").allTextContents()).toEqual(["large_read 1"]);
    expect(await ranking("Observed denials").allTextContents()).toEqual(["scope/scope_not_granted 1"]);

    const bar = page.locator(".bars a").last();
    const inBar = (await bar.getAttribute("title"))
      .match(/\d+(?= [aod])/g)
      .reduce((sum, text) => sum + Number(text), 0);
    for (const [target, rows] of [
      [bar, inBar],
      [ranking("Top site rules").first(), 2],
      [ranking("Warnings"), 1],
      [link(page, "Denied 4"), 4],
    ]) {
      await target.click();
      await expectRows(page, rows);
      await page.goBack();
    }
    await ranking("Observed denials").click();
    await page.locator("tr", { hasText: "observed" }).getByRole("link").click();
    await page.getByText("only observed: the call went ahead").waitFor();
  });

  test("an open Policy page shows a rejected edit, and the banner stays until it is mended", async () => {
    const page = await open(service.url, "#/policy");
    await page.getByText("No edit of the policy is being rejected").waitFor();
    writeFiles(policyDir, { "site/a.rego": "package hopgate.site\n\ndeny contains input.principle\n" });
    await afterPolls(alert(page, "site/a.rego:3"));
    await shoot(page, "policy");
    await link(page, "Overview").click();
    await alert(page, "An edit of the policy was rejected").waitFor();
    writeFiles(policyDir, { "site/a.rego": RULES });
    await afterPolls(alert(page, "rejected"), "hidden");
  });

  test("a rejected configuration has a banner too", async () => {
    const page = await open(service.url);
    writeFileSync(service.configFile, JSON.stringify({ ...service.config, isuers: [] }));
    service.process.kill("SIGHUP");
    await afterPolls(alert(page, "An edit of the configuration was rejected"));
    await shoot(page, "rejected");
    await link(page, "See why").click();
    expect(await page.locator(".rejection pre").textContent()).toContain("isuers");
  });
});
