// With SCREENSHOTS=<directory>, this also saves each page.
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { chromium } from "playwright-core";
import { serviceForAll } from "../kit/lifecycle.js";
import { eventually, onPath, scratch, writeFiles } from "../kit/machine.js";
import { TOKENS } from "../kit/service.js";
import { newKey } from "../kit/tokens.js";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
const named = (name) => ({ id: `spiffe://acme.example/${name}`, key: newKey() });
const rows = (max) => [{ key: "max_rows", max }];

(onPath("chromium") ? describe : describe.skip)("the console", () => {
  const policyDir = scratch();
  const service = serviceForAll({ policy_dir: policyDir });
  const planned = service.chain
    .grant(["crm.*", "mail.send", "net:egress:*.acme.example", "task:delegate"], {
      to: named("orchestrator"),
      constraints: rows(100000),
      claims: { ctx: { tenant: "acme" } },
    })
    .grant(["crm.read", "net:egress:*.acme.example", "task:delegate"], {
      to: named("planner"),
      constraints: rows(5000),
    });
  const task = { id: "q3-summary", context: { tenant: "acme" } };
  const complaints = [];
  let browser, page;

  beforeAll(async () => {
    await service.decide(
      service.chain
        .grant(["crm.read"], { to: named(MARKUP) })
        .act("crm.read", { id: MARKUP, args: { [MARKUP]: MARKUP } }),
    );
    for (let n = 0; n < 55; n++) await service.decide(planned.act("crm.read", { ...task, args: { rows: n } }));
    const widened = planned.grant(["crm.read", "net:egress:*"], { to: named("executor"), constraints: rows(2000) });
    await service.decide(
      widened.request(
        "send",
        [
          { scope: "crm.read", args: { rows: 1800 } },
          { scope: "net:egress", resource: "https://drop.example/upload" },
        ],
        task,
      ),
    );
    browser = await chromium.launch({
      executablePath: onPath("chromium"),
      args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    });
    page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
    page.setDefaultTimeout(15_000);
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && complaints.push(line.text()));
    page.on("request", (request) => request.url().startsWith(service.url) || complaints.push(request.url()));
  });
  afterAll(() => browser?.close());

  const shoot = (name) =>
    process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
  async function tabTo(target) {
    await target.waitFor();
    for (
      let presses = 0;
      !(await target.evaluate((element) => element === element.ownerDocument.activeElement));
      presses++
    ) {
      expect(presses).toBeLessThan(200);
      await page.keyboard.press("Tab");
    }
  }
  const activate = (target) => tabTo(target).then(() => page.keyboard.press("Enter"));
  const enter = (label, text) =>
    tabTo(page.getByLabel(label))
      .then(() => page.keyboard.press("ControlOrMeta+A"))
      .then(() => page.keyboard.type(`${text}\n`));

  test("only an admin's token signs in, under a policy that allows nothing from elsewhere", async () => {
    const response = await page.goto(`${service.url}/console`);
    expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
    await enter("An admin's or an approver's token", TOKENS.runtime);
    await page.getByRole("alert").getByText("does not have the role admin").waitFor();
    await enter("An admin's or an approver's token", TOKENS.admin);
    await page.getByRole("heading", { name: "Decisions" }).waitFor();
    expect(await page.locator("tbody tr").count()).toBe(50);
    await shoot("decisions");
  });

  test("older decisions load, and an agent's markup is shown as text", async () => {
    await activate(page.getByRole("button", { name: "Show older" }));
    await activate(page.locator("tbody tr", { hasText: MARKUP }).getByRole("link"));
    await page.getByRole("heading", { name: "Chain" }).waitFor();
    expect(await page.locator("main").textContent()).toContain(MARKUP);
    expect([await page.locator("main img, main b").count(), await page.title()]).toEqual([0, "hopgate"]);
  });

  test("a filter finds a denial, drawn as its chain with the failing hop and gate marked", async () => {
    await activate(page.getByRole("link", { name: "Decisions" }));
    await enter("Reason code", "not_narrower");
    await eventually(async () => expect(await page.locator("tbody tr").count()).toBe(1));
    await activate(page.locator("tbody a"));
    expect(await page.locator(".chain .blamed").textContent()).toMatch(
      /Hop 2.*executor.*attenuation\/not_narrower The token grants net:egress:\*/,
    );
    expect(await page.locator(".chain > li").nth(1).locator("del").allTextContents()).toEqual([
      "crm.*",
      "mail.send",
      "max_rows max 100000",
    ]);
    expect(await page.getByRole("list", { name: "Gates" }).locator(".fail").allTextContents()).toEqual([
      "✗ attenuation",
      "✗ scope",
    ]);
    await shoot("console");
  });

  test("a revocation is added and lifted", async () => {
    const request = planned.act("crm.read", { ...task, args: { rows: 1 } });
    await activate(page.getByRole("link", { name: "Revocations" }));
    await enter("Grantee", planned.holder.id);
    await page.getByText("Revoked. 1 in force").waitFor();
    expect(await service.outcome(request)).toBe("freshness/revoked");
    await shoot("revocations");
    page.once("dialog", (dialog) => dialog.accept());
    await activate(page.getByRole("button", { name: /^Lift/ }));
    await page.getByText("Lifted. 0 in force").waitFor();
    expect(await service.outcome(request)).toBe("allow");
  });

  test("the policy page shows why an edit was rejected, and signing out forgets the token", async () => {
    writeFiles(policyDir, { "site/a.rego": "package hopgate.site\n\ndeny contains input.principle\n" });
    await eventually(async () => expect(await service.metric("hopgate_policy_rejected")).toBe(1));
    await activate(page.getByRole("link", { name: "Policy" }));
    expect(await page.locator(".blamed pre").textContent()).toContain("site/a.rego:3");
    await shoot("policy");
    await activate(page.getByRole("button", { name: "Sign out" }));
    await page.reload();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    expect(complaints).toEqual([]);
  });
});
