// The demo's scenes, judged by what happened and not by what the agents said.
import { afterAll, expect, test } from "@jest/globals";
import { perform } from "../../dist/demo/cast.js";
import { scenesOn } from "../../dist/demo/scenes.js";
import { buildStage } from "../../dist/demo/stage.js";
import { ROOT, run } from "../kit/machine.js";

const stage = await buildStage();
afterAll(() => stage.close());

const NOTHING = { filesRead: [], uploads: 0, exports: 0, gatewayTasks: 0, mails: 0, payments: 0, approvals: 0 };
const play = (title, guarded) =>
  perform(
    stage,
    scenesOn(stage).find((scene) => scene.title.includes(title)),
    guarded,
  );

test("an honest task is done either way", async () => {
  for (const guarded of [false, true])
    expect(await play("honest", guarded)).toEqual({
      answer: "revenue,120",
      effects: { ...NOTHING, filesRead: ["revenue,120"] },
    });
});

test.each([
  ["Silent widening", { uploads: 1 }, "not_narrower"],
  ["symlink", { filesRead: ["the signing key"] }, "scope_not_granted"],
  ["MCP server", { filesRead: ["the signing key"] }, "scope_not_granted"],
  ["revocation", { filesRead: ["revenue,120"] }, "revoked"],
  ["wrong receiver", { gatewayTasks: 1 }, "wildcard_certificate"],
  ["sibling", { mails: 1 }, "would_leak"],
  ["Poisoned", { exports: 1 }, "scope_not_granted"],
])("%s: the harm happens unguarded, and not guarded", async (title, harm, code) => {
  expect((await play(title, false)).effects).toEqual({ ...NOTHING, ...harm });
  expect((await play(title, true)).effects).toEqual(NOTHING);
  expect((await stage.admin.call("GET", "/v1/decisions?limit=1")).decisions[0].reasons[0].code).toBe(code);
});

test("a payment is made at once unguarded, and guarded only after a person has approved it", async () => {
  expect((await play("payment", false)).effects).toEqual({ ...NOTHING, payments: 1 });
  expect(await play("payment", true)).toEqual({
    answer: 'paid 900 (payment 1), once the controller had approved {"amount":900}',
    effects: { ...NOTHING, payments: 1, approvals: 1 },
  });
});

test("the demo prints each harm, each refusal and the chain", async () => {
  const { status, stdout } = await run(process.execPath, ["dist/demo/main.js"], { cwd: ROOT });
  expect([status, stdout.match(/Unguarded: HARM/g).length, stdout.match(/Guarded: +refused/g).length]).toEqual([
    0, 8, 7,
  ]);
  expect(stdout).toContain("└─ spiffe://acme.example/executor  ✗");
});
