import { beforeAll, expect, test } from "@jest/globals";
import { serviceForAll } from "../kit/lifecycle.js";
import { newKey } from "../kit/tokens.js";
import {
  browserForAll,
  button,
  describeInChromium,
  DESKTOP,
  expectRows,
  link,
  overflowing,
  PHONE,
  shoot,
} from "./browser.js";
import { decisionAt, delegations, named, read, TASK } from "./traffic.js";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
const TARGET = "https://executor.acme.example/a2a";

describeInChromium("the console's decisions", () => {
  const service = serviceForAll({ workers: 3 });
  const open = browserForAll();
  const { orchestrator, planner, executor, mailer } = delegations(service);
  let widened, forged, awkward;

  beforeAll(async () => {
    for (let n = 0; n < 110; n++) await service.decide(read(planner, n));
    await service.decide(read(orchestrator));
    await service.decide(read(executor));
    await service.decide(read(executor, 9000));
    await service.decide(mailer.act("mail.send", { ...TASK, args: { rows: 1 } }));
    forged = await service.decide(read(orchestrator.grant(["crm.read"], { signer: newKey() })));
    const wide = planner.grant(["crm.read", "net:egress:*"], {
      to: named("uploader"),
      constraints: [{ key: "max_rows", max: 2000 }],
    });
    const actions = [
      { scope: "crm.read", args: { rows: 1800 } },
      { scope: "net:egress", resource: "https://drop.example/upload" },
    ];
    widened = await service.decide(wide.request("send", actions, { ...TASK, target: { url: TARGET } }));
    for (const name of ["x".repeat(240), `\u202e${MARKUP}`]) {
      const scopes = ["crm.a", "crm.b", "crm.c", "crm.d", "crm.e", "pay.send"];
      const chain = service.chain.grant(["crm.*"], { to: named(name) });
      const actions = scopes.map((scope) => ({ scope, args: { [name]: name } }));
      awkward = await service.decide(chain.request("act", actions, { id: name }));
    }
  });

  const linksOf = (page) => page.locator("td.time a").evaluateAll((links) => links.map(({ hash }) => hash));

  test("older rows come once and in order under live traffic, and Back finds them and the place", async () => {
    const agent = planner.holder.id;
    const { body } = await service.call("GET", `/v1/decisions?limit=100&agent=${agent}`);
    const page = await open(service.url, `#/decisions?agent=${agent}`);
    await expectRows(page, 50);
    for (let n = 0; n < 6; n++) await service.decide(read(planner));
    await button(page, "Show older").dblclick();
    await expectRows(page, 100);
    expect(await linksOf(page)).toEqual(body.decisions.map(decisionAt));

    const row = page.locator("td.time a").nth(80);
    await row.scrollIntoViewIfNeeded();
    const place = await row.boundingBox();
    await row.click();
    await page.getByRole("heading", { name: "Chain" }).waitFor();
    expect(await page.evaluate("scrollY")).toBe(0);
    await page.goBack();
    await expectRows(page, 100);
    expect(await row.boundingBox()).toEqual(place);
    expect(await page.locator(":focus").getAttribute("href")).toBe(decisionAt(body.decisions[80]));
  });

  test("Back also finds the place in the overview, and in a request's opened list", async () => {
    const { body: record } = await service.call("GET", `/v1/decisions/${widened.decision_id}`);
    const page = await open(service.url, "", { viewport: PHONE });
    const followAndReturn = async (target, heading) => {
      await target.scrollIntoViewIfNeeded();
      const place = await target.boundingBox();
      await target.click();
      await page.getByRole("heading", { name: heading }).waitFor();
      await page.goBack();
      await target.waitFor();
      expect(await target.boundingBox()).toEqual(place);
    };
    await followAndReturn(page.getByRole("region", { name: "Busiest agents" }).getByRole("link").first(), "Decisions");
    await page.goto(`${service.url}/console#/requests/${record.root}`);
    await page.getByRole("button", { name: /^Show all/ }).click();
    await button(page, "Revoke the whole request").waitFor();
    await followAndReturn(page.locator("td.time a").nth(60), "Actions");
  });

  test("filters suggest full names, take gate/code, and have recent ranges", async () => {
    const page = await open(service.url, "#/decisions");
    await page.locator(`#code-suggestions option[value="attenuation/not_narrower"]`).waitFor({ state: "attached" });
    await shoot(page, "decisions");
    await page.getByLabel("Agent").fill("executor");
    await page.keyboard.press("Enter");
    await link(page, executor.holder.id).click();
    await expectRows(page, 2);
    await page.getByLabel("Reason").fill("scope/ceiling_exceeded");
    await page.getByLabel(/^Time/).selectOption("last 5 minutes");
    await button(page, "Search").click();
    await expectRows(page, 1);
    await page.clock.setSystemTime(Date.now() + 600_000);
    await button(page, "Refresh").click();
    await page.getByText("No decision matches.").waitFor();
  });

  test("a row shows the denied action, the hop, and a send's target", async () => {
    const page = await open(service.url, "#/decisions?decision=deny");
    const rowOf = (decision) => page.locator(`tr:has(a[href="${decisionAt(decision)}"])`).innerText();
    expect(await rowOf(awkward)).toMatch(/✗ pay\.send\s+crm\.a\s+crm\.b\s+and 3 more/);
    expect(await rowOf(forged)).toContain("verification/signature_invalid at hop 1");
    expect(await rowOf(widened)).toContain(`to ${TARGET}`);
  });

  test("a denial is drawn as its chain, with the failing hop and gate marked", async () => {
    const page = await open(service.url, decisionAt(widened));
    expect(await page.locator(".chain .blamed").textContent()).toMatch(
      /Hop 2.*uploader.*attenuation\/not_narrower at hop 2: The token grants net:egress:\*/,
    );
    const dropped = page.locator(".chain > li").nth(1).locator("del");
    expect(await dropped.allTextContents()).toEqual(["crm.*", "mail.send", "max_rows max 100000"]);
    const failed = page.getByRole("list", { name: "Gates" }).locator(".fail");
    expect(await failed.allTextContents()).toEqual(expect.arrayContaining(["✗ attenuation", "✗ scope"]));
    expect(await page.getByRole("region", { name: "Details" }).textContent()).toContain(TARGET);
    await shoot(page, "decision");

    await page.goto(`${service.url}/console${decisionAt(forged)}`);
    expect(await page.locator(".chain .blamed", { hasText: "signature_invalid" }).textContent()).toMatch(
      /^Hop 1 not verified/,
    );
    expect(await page.getByRole("button", { name: /^Revoke/ }).count()).toBe(0);
  });

  test("a request is a tree of its agents, each with its own decisions", async () => {
    const page = await open(service.url, decisionAt(widened));
    await link(page, "See the whole request").click();
    await button(page, "Revoke the whole request").waitFor();
    const agentsUnder = (chain) =>
      page.locator(`li:has(> .agent h3:has-text("${chain.holder.id}")) > ul > li > .agent .name`).allTextContents();
    expect(await agentsUnder(orchestrator)).toEqual([planner.holder.id, mailer.holder.id]);
    expect(await agentsUnder(planner)).toEqual([executor.holder.id, "spiffe://acme.example/uploader"]);
    const ofExecutor = page.locator(".agent", { hasText: executor.holder.id });
    expect(await ofExecutor.locator("td .badge").allTextContents()).toEqual(["allow", "deny"]);
    expect(await page.getByRole("region", { name: "did not verify" }).textContent()).toContain("signature_invalid");
    await shoot(page, "request");
    await page.getByRole("button", { name: /^Show all/ }).click();
    await page.locator(".agent", { hasText: planner.holder.id }).locator("tbody tr").nth(109).waitFor();
  });

  test.each([
    ["desktop", DESKTOP],
    ["phone", PHONE],
  ])("on a %s, long, reversed and marked-up names stay text, and in their place", async (device, viewport) => {
    const { body: record } = await service.call("GET", `/v1/decisions/${widened.decision_id}`);
    const page = await open(service.url, "", { viewport });
    for (const [name, hash, ready, awkwardName] of [
      ["list", "#/decisions", ".decisions", true],
      ["overview", "#/overview", ".chart", true],
      ["awkward", decisionAt(awkward), ".chain", true],
      ["tree", `#/requests/${record.root}`, ".tree .tree .tree", false],
      ["chain", decisionAt(widened), ".chain", false],
    ]) {
      await page.goto(`${service.url}/console${hash}`);
      await page.locator(ready).waitFor();
      await shoot(page, `${device}-${name}`);
      const text = await page.locator("main").innerText();
      expect([name, await overflowing(page)]).toEqual([name, []]);
      expect([text.includes("\u202e"), text.includes(`\\u{202e}${MARKUP}`)]).toEqual([false, awkwardName]);
      expect([await page.locator("main img, main b").count(), await page.title()]).toEqual([0, "hopgate"]);
    }
  });
});
