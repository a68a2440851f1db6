import { expect, test } from "@jest/globals";
import { sha256 } from "../../../dist/core/base/encoding.js";
import { DigestTable } from "../../../dist/core/chain/digest-table.js";

const entries = Array.from({ length: 2000 }, (_, n) => [sha256(`key ${n}`), sha256(`value ${n}`)]);

function tableOf(capacity, given) {
  const table = new DigestTable(capacity);
  for (const [key, value] of given) table.set(key, value);
  return table;
}

test.each([
  [2, 2],
  [100, 100],
  [80_000, 1990],
])("a table of %d keeps at least %d, and never gives another key's value", (capacity, atLeast) => {
  const table = tableOf(capacity, entries);
  const kept = entries.filter(([key]) => table.get(key) !== undefined);
  expect(kept.length).toBeGreaterThanOrEqual(atLeast);
  expect(kept.map(([key]) => [key, table.get(key)])).toEqual(kept);
});

test("a value, or the bytes across two digests, is no key", () => {
  const [[key, value]] = entries;
  const table = tableOf(2, entries.slice(0, 2));
  const others = [value, (key + value).slice(1, 44), (value + entries[1][0]).slice(20, 63), sha256("unknown")];
  expect(others.map((other) => table.get(other))).toEqual([undefined, undefined, undefined, undefined]);
});

test("keys that share a bucket and come round in turn are each found before long", () => {
  const table = new DigestTable(2);
  const sharing = entries.slice(0, 3);
  const found = new Set();
  for (let round = 0; round < 200; round++)
    for (const [key, value] of sharing) {
      if (table.get(key) === undefined) table.set(key, value);
      else found.add(key);
    }
  expect(found.size).toBe(3);
});
