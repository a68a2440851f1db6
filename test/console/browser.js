// With SCREENSHOTS=<directory>, the tests also save the pages that they look at.
import { afterAll, afterEach, beforeAll, describe, expect } from "@jest/globals";
import { chromium } from "playwright-core";
import { eventually, onPath } from "../kit/machine.js";
import { TOKENS } from "../kit/service.js";

export const DESKTOP = { width: 1280, height: 860 };
export const PHONE = { width: 375, height: 740 };

export const describeInChromium = onPath("chromium") ? describe : describe.skip;

/** Returns how to open the console. A test fails if its page throws, breaks its policy or asks outside `base`. */
export function browserForAll() {
  const complaints = [];
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({
      executablePath: onPath("chromium"),
      args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    });
  });
  afterEach(async () => {
    for (const context of browser.contexts()) await context.close();
    expect(complaints.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  return async (base, hash = "", { token = TOKENS.admin, viewport = DESKTOP } = {}) => {
    const page = await browser.newPage({ viewport });
    page.setDefaultTimeout(25_000);
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && complaints.push(line.text()));
    page.on("request", (request) => request.url().startsWith(`${base}/`) || complaints.push(request.url()));
    await page.clock.install();
    await page.goto(`${base}/console${hash}`);
    if (token) {
      await signIn(page, token);
      await page.getByRole("navigation").waitFor();
    }
    return page;
  };
}

export async function signIn(page, token) {
  await page.getByLabel("approver's token").fill(token);
  await page.keyboard.press("Enter");
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: typeof name === "string" });
export const alert = (page, text) => page.getByRole("alert").filter({ hasText: text }).first();

/** Waits for `locator` to come or go, and winds the page's clock on so that it need not wait for the next poll. */
export async function afterPolls(locator, state = "visible") {
  const page = locator.page();
  for (const deadline = Date.now() + 25_000; ; await page.clock.fastForward(1000)) {
    try {
      return await locator.waitFor({ state, timeout: 250 });
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export const expectRows = (page, count) =>
  eventually(async () => expect(await page.locator("tbody tr").count()).toBe(count));

/** The text of each element that sticks out of the window, or whose own content sticks out of it. */
export const overflowing = (page) =>
  page
    .locator("body")
    .evaluate((body) =>
      [body, ...body.querySelectorAll("main :not(input, select, option, .times span)")]
        .filter(
          (element) =>
            element.getBoundingClientRect().right > body.clientWidth + 1 ||
            (element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1),
        )
        .map((element) => element.textContent.slice(0, 60)),
    );

export async function shoot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}
