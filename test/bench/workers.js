// Two workers against one, each side free to use both cores. The load takes its part of one of them.
import { ask, compareRates, extend, load, newService, parentOf, requestFile, times } from "./harness.js";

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
    const [one, two] = services.map(
      ({ url }) =>
        () =>
          load(`${url}/v1/decide`, requests(), 2, mode),
    );
    await compareRates(name, one, two, { unit: "times one worker", warmUps: 2 });
  }
} finally {
  await Promise.all(services.map((service) => service.stop()));
}
