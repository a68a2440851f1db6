import { afterAll, afterEach, beforeAll } from "@jest/globals";
import { Service } from "./service.js";

// A killed process reports no coverage.
const STOP_SIGNAL = process.env.NODE_V8_COVERAGE ? "SIGTERM" : "SIGKILL";

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** Runs `cleanup` when the current test ends. */
export function afterThisTest(cleanup) {
  cleanups.push(cleanup);
}

/** A service for all the tests of a file or a describe block. */
export function serviceForAll(config, issuer) {
  const service = new Service(config, issuer);
  beforeAll(() => service.start());
  afterAll(() => service.stop(STOP_SIGNAL));
  return service;
}

/** A service for the current test. */
export function startService(config, issuer, options) {
  const service = new Service(config, issuer);
  afterThisTest(() => service.stop(STOP_SIGNAL));
  return service.start(options);
}
