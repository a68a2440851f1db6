// Two workers against one, each side free to use both cores. The load takes its part of one of them.
import { ask, extend, load, median, newService, parentOf, requestFile, ROUNDS, times } from "./harness.js";

const BUDGET = [{ key: "max_rows", max_subtree: 1e15 }];
const acts = (extra) => {
  const chains = times(1000, (n) => extend(parentOf(n), n, extra));
  const file = requestFile(times(10_000, (n) => ask("act", chains[n % 1000], n)));
  return () => file;
};
const workloads = {
  "a tool call": { mode: "cycle", requests: acts([]) },
  "a new chain": {
    mode: "once",
    requests: () => requestFile(times(16_000, (n) => ask("send", extend(parentOf(n), n), n))),
  },
  "a tool call with a budget": { mode: "cycle", requests: acts(BUDGET) },
};

const services = await Promise.all([1, 2].map((workers) => newService({ workers }).start()));
try {
  for (const [name, { mode, requests }] of Object.entries(workloads)) {
    const pairs = [];
    for (let round = -2; round < ROUNDS; round++) {
      const file = requests();
      const rates = [];
      for (const { url } of services) rates.push((await load(`${url}/v1/decide`, file, 2, mode)).rate);
      if (round >= 0) pairs.push(rates);
    }
    const [one, two] = [0, 1].map((side) => median(pairs.map((rates) => rates[side])).toFixed(0));
    console.log(
      `${name}: ${two}/s against ${one}/s, ${median(pairs.map(([a, b]) => b / a)).toFixed(2)} times one worker`,
    );
  }
} finally {
  await Promise.all(services.map((service) => service.stop()));
}
