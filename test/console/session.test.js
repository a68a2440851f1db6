import { expect, test } from "@jest/globals";
import { serviceForAll } from "../kit/lifecycle.js";
import { TOKENS } from "../kit/service.js";
import {
  afterPolls,
  alert,
  browserForAll,
  button,
  describeInChromium,
  expectRows,
  link,
  shoot,
  signIn,
} from "./browser.js";

describeInChromium("the console's connection to the service", () => {
  const service = serviceForAll();
  const open = browserForAll();
  const restart = async (changes) => {
    await service.stop();
    service.configure({ listen: new URL(service.url).host, ...changes });
    await service.start();
  };

  test("only an admin's or an approver's token signs in, and signing out forgets it", async () => {
    const page = await open(service.url, "", { token: null });
    const response = await page.goto(`${service.url}/console/`);
    expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
    for (const [token, refusal] of [
      [TOKENS.runtime, "does not have the role admin"],
      ["nobody-token-0123456789", "not that of any client"],
      ["“quoted”", "A token is ASCII"],
    ]) {
      await signIn(page, token);
      await alert(page, refusal).waitFor();
    }
    await signIn(page, TOKENS.admin);
    await page.getByRole("heading", { name: "Overview" }).waitFor();
    await page.reload();
    await button(page, "Sign out").click();
    await page.reload();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    expect(await page.evaluate("sessionStorage.length")).toBe(0);
  });

  test("it says that it is loading, and then that an answer is overdue", async () => {
    const page = await open(service.url, "#/policy");
    await page.route("**/v1/overview*", () => undefined);
    const asked = page.waitForRequest("**/v1/overview*");
    await link(page, "Overview").click();
    await page.getByRole("status").getByText("Loading…").waitFor();
    await asked;
    await page.clock.fastForward(10_000);
    await alert(page, "did not answer in time").waitFor();
    await page.unrouteAll();
    await afterPolls(page.locator(".chart"));
  });

  test("an outage marks what is shown as not current, and pages recover by themselves", async () => {
    await service.decide(service.chain.grant(["crm.read"]).act());
    const page = await open(service.url);
    await link(page, "Allowed 1").waitFor();
    await service.stop();
    await afterPolls(alert(page, /^Not current.*The service is unreachable/));
    await afterPolls(page.locator(".outage"));
    expect([await page.locator(".stale .totals").count(), await page.getByText("Updated").count()]).toEqual([1, 0]);
    await shoot(page, "outage");
    await link(page, "Decisions").click();
    await alert(page, /^The service is unreachable. Trying again/).waitFor();
    await restart();
    await afterPolls(page.getByRole("alert").first(), "hidden");
    await expectRows(page, 1);
  });

  test("a withdrawn token hides the data, and the same page returns when it is good again", async () => {
    const { clients } = service.config;
    const page = await open(service.url, "#/revocations");
    await page.getByText("0 in force").waitFor();
    await restart({ clients: clients.filter(({ id }) => id !== "admin") });
    await afterPolls(alert(page, "Your token is no longer accepted"));
    expect(await page.getByText("0 in force").count()).toBe(0);
    await restart({ clients });
    await afterPolls(page.getByText("0 in force"));
  });
});
