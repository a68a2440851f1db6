import { afterEach, expect, test } from "@jest/globals";
import { serviceForAll } from "../kit/lifecycle.js";
import {
  alert,
  browserForAll,
  button,
  describeInChromium,
  expectRows,
  link,
  overflowing,
  PHONE,
  shoot,
} from "./browser.js";
import { decisionAt, delegations, named, read } from "./traffic.js";

describeInChromium("revoking in the console", () => {
  const service = serviceForAll();
  const open = browserForAll();
  const { orchestrator, planner, executor } = delegations(service);
  const inForce = async () => (await service.call("GET", "/v1/revocations")).body.revocations;
  const openDecision = async (chain) => open(service.url, decisionAt(await service.decide(read(chain))));
  const tokenOf = ({ hops }) => ({ issuer: hops.at(-1).payload.iss, jti: hops.at(-1).payload.jti });

  afterEach(async () => {
    for (const { id } of await inForce()) await service.call("DELETE", `/v1/revocations/${id}`);
  });

  test.each([
    ["this agent", { grantee: executor.holder.id }, "allow"],
    ["this key", { key: executor.holder.key.jkt }, "allow"],
    ["this token", tokenOf(executor), "allow"],
    ["the whole request", tokenOf(orchestrator), "freshness/revoked"],
  ])("a decision revokes %s, once for a double click", async (target, selector, outcomeOfParent) => {
    const page = await openDecision(executor);
    await button(page, `Revoke ${target}`).last().click();
    await page.getByLabel("Reason").fill("Leaked");
    await shoot(page, "revoke");
    await button(page, "Revoke").dblclick();
    const confirmation = await page.getByText("Revoked, as").textContent();
    const revocations = await inForce();
    expect(revocations).toMatchObject([{ ...selector, reason: "Leaked" }]);
    expect(confirmation).toContain(revocations[0].id);
    expect([await service.outcome(read(executor)), await service.outcome(read(planner))]).toEqual([
      "freshness/revoked",
      outcomeOfParent,
    ]);
  });

  test.each(["*", "[masked]", "[cut:300:abc]"])("an agent named %s is not offered, and its key is", async (name) => {
    const page = await openDecision(service.chain.grant(["crm.read"], { to: named(name) }));
    await button(page, "Revoke this key").waitFor();
    expect(await button(page, "Revoke this agent").count()).toBe(0);
  });

  test("the keyboard alone leads from the overview to a revocation", async () => {
    await service.decide(read(executor));
    const page = await open(service.url);
    const activate = async (target) => {
      for (let presses = 0; !(await target.evaluate((element) => element.matches(":focus"))); presses++) {
        expect(presses).toBeLessThan(60);
        await page.keyboard.press("Tab");
      }
      await page.keyboard.press("Enter");
    };
    await activate(link(page, /^Allowed/));
    await activate(page.locator("td.time a").first());
    await activate(button(page, "Revoke this token").last());
    await page.getByRole("dialog").waitFor();
    await page.keyboard.type("Leaked\n\n");
    await page.getByText("Revoked, as").waitFor();
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    expect(await inForce()).toMatchObject([{ ...tokenOf(executor), reason: "Leaked" }]);
  });

  test("only the service's own answer counts as revoked", async () => {
    const page = await openDecision(executor);
    await button(page, "Revoke this agent").last().click();
    for (const [answer, shown] of [
      [(route) => route.abort(), "The service is unreachable."],
      [(route) => route.fulfill({ status: 504, body: "<h1>Gateway Timeout</h1>" }), "HTTP 504"],
      [(route) => route.fulfill({ status: 200, body: "<h1>Please log in</h1>" }), "HTTP 200"],
      [(route) => route.fulfill({ status: 302, headers: { location: "revocations" } }), "The service is unreachable."],
    ]) {
      await page.route("**/v1/revocations", answer, { times: 1 });
      await button(page, "Revoke").click();
      expect(await alert(page, shown).textContent()).toMatch(/^Not confirmed/);
      expect(await page.getByText("Revoked").count()).toBe(0);
    }
    await button(page, "Revoke").click();
    await page.getByText("Revoked, as").waitFor();
    expect(await inForce()).toHaveLength(1);
  });

  test("on a phone, one is typed in, refused for a slip, added and lifted", async () => {
    const page = await open(service.url, "#/revocations", { viewport: PHONE });
    await page.getByText("New revocation").click();
    await page.getByLabel("Agent").fill("runtime");
    await page.keyboard.press("Enter");
    await alert(page, /^Refused.*is a client's id/).waitFor();
    await page.getByLabel("Agent").fill(orchestrator.holder.id);
    await button(page, "Revoke").dblclick();
    await page.getByText("1 in force").waitFor();
    expect(await service.outcome(read(planner))).toBe("freshness/revoked");
    expect(await overflowing(page)).toEqual([]);
    page.once("dialog", (dialog) => dialog.accept());
    await button(page, "Lift").click();
    await page.getByText("0 in force").waitFor();
    await shoot(page, "phone-revocations");
    expect(await page.getByText("Revoked").count()).toBe(0);
    expect(await service.outcome(read(planner))).toBe("allow");
  });

  test("the list shows ids, newest first, pages past 200 and is searched", async () => {
    const made = [];
    for (let n = 0; n < 205; n++)
      made.push(await service.revoke({ grantee: `spiffe://acme.example/w${n}`, reason: `Batch ${n}.` }));
    const page = await open(service.url);
    await link(page, "Revocations").click();
    await page.getByText("205 in force").waitFor();
    await shoot(page, "revocations");
    for (const rows of [200, 205]) {
      await button(page, "Show older").click();
      await expectRows(page, rows);
    }
    expect(await page.locator("tbody code").allTextContents()).toEqual(made.map(({ id }) => id).reverse());
    await page.getByRole("searchbox").fill("batch 3.");
    await page.keyboard.press("Enter");
    await expectRows(page, 1);
    expect(await page.locator("tbody code").textContent()).toBe(made[3].id);
  });
});
