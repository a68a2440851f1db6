import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { eventually, onPath } from "../kit/machine.js";
import { newDatabase } from "../kit/postgres.js";
import { Service } from "../kit/service.js";
import { afterPolls, alert, browserForAll, button, describeInChromium, expectRows, link } from "./browser.js";
import { startNginx } from "./nginx.js";
import { decisionAt, delegations, read } from "./traffic.js";

(onPath("nginx") ? describeInChromium : describe.skip)("the console behind nginx, with two replicas", () => {
  const first = new Service();
  const replicas = [first, new Service({}, first.issuer)];
  const open = browserForAll();
  const { planner, executor } = delegations(first);
  const decisions = [];
  let proxy;

  beforeAll(async () => {
    const store = await newDatabase();
    for (const replica of replicas) {
      replica.configure({ store });
      await replica.start();
    }
    proxy = await startNginx(replicas);
    for (let n = 0; n < 60; n++) decisions.push(await replicas[n % 2].decide(read(n % 2 ? executor : planner)));
    for (const replica of replicas)
      await eventually(async () =>
        expect((await replica.call("GET", "/v1/decisions?limit=100")).body.decisions).toHaveLength(60),
      );
  });
  afterAll(() => Promise.all([proxy?.stop(), ...replicas.map((replica) => replica.stop())]));

  test("counts, pages and the tree cover both replicas, whichever answers", async () => {
    const page = await open(proxy.url);
    await afterPolls(link(page, "Allowed 60"));
    await link(page, "Allowed 60").click();
    await button(page, "Show older").click();
    await expectRows(page, 60);
    const listed = await page.locator("td.time a").evaluateAll((links) => links.map(({ hash }) => hash));
    expect(listed.toSorted()).toEqual(decisions.map(decisionAt).sort());
    await page.locator("td.time a").first().click();
    await link(page, "See the whole request").click();
    await button(page, "Revoke the whole request").waitFor();
    expect(await page.locator("h3 .badge").allTextContents()).toEqual(["30 allowed", "30 allowed"]);
  });

  test("under a path prefix, a revocation from a decision holds on both", async () => {
    const base = `${proxy.url}/tools/hopgate`;
    const page = await open(base, `/${decisionAt(decisions[1])}`);
    expect(page.url()).toBe(`${base}/console${decisionAt(decisions[1])}`);
    await button(page, "Revoke this agent").last().click();
    await button(page, "Revoke").click();
    await page.getByText("Revoked, as").getByRole("link").click();
    await page.locator(".revocations tr", { hasText: executor.holder.id }).waitFor();
    for (const replica of replicas) expect(await replica.outcome(read(executor))).toBe("freshness/revoked");
  });

  test("an edit that one replica rejected stays shown while the other answers", async () => {
    replicas[1].configure({ isuers: [] });
    replicas[1].process.kill("SIGHUP");
    const page = await open(proxy.url, "#/policy");
    await afterPolls(alert(page, "isuers"));
    for (let cleanAnswers = 0; cleanAnswers < 2;) {
      const answered = page.waitForResponse("**/v1/policy");
      await page.clock.fastForward(2000);
      if (!(await (await answered).json()).configuration.error) cleanAnswers++;
      await page.clock.runFor(100);
      expect(await alert(page, "isuers").count()).toBe(1);
    }
  });

  test("it outlives one replica, says when both are gone, and recovers", async () => {
    await first.stop();
    const page = await open(proxy.url, decisionAt(decisions[0]));
    await page.getByRole("heading", { name: "Chain" }).waitFor();
    await replicas[1].stop();
    await link(page, "Overview").click();
    await alert(page, /unreachable.*HTTP 502/).waitFor();
    first.configure({ listen: new URL(first.url).host });
    await first.start();
    await afterPolls(link(page, "Allowed 60"));
    await afterPolls(page.getByRole("alert").first(), "hidden");
  });
});
