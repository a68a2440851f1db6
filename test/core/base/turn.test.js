import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import { afterTheOthers, nextTurn } from "../../../dist/core/base/turn.js";

test("those that resume together all finish their steps before any is called back", async () => {
  const events = [];
  const request = async (name, steps) => {
    await nextTurn();
    for (let step = 0; step < steps; step++) await Promise.resolve();
    events.push(`${name} arrived`);
    await new Promise(afterTheOthers);
    events.push(`${name} judged`);
  };
  await Promise.all([request("a", 0), request("b", 20)]);
  expect(events).toEqual(["a arrived", "b arrived", "a judged", "b judged"]);
});

test("those that resume one by one are still called back together", async () => {
  await nextTurn();
  await sleep(1);
  const events = [];
  const request = async (name) => {
    await new Promise(setImmediate);
    events.push(`${name} arrived`);
    await new Promise(afterTheOthers);
    events.push(`${name} judged`);
  };
  await Promise.all([request("a"), request("b")]);
  expect(events).toEqual(["a arrived", "b arrived", "a judged", "b judged"]);
});
