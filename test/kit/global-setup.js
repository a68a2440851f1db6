import { scratch } from "./machine.js";
import { startPostgres } from "./postgres.js";

export default async function setUp() {
  // Makes the directory that every worker's scratch files go under.
  scratch();
  // With this set, each of the tests' thousands of Node processes parses every root as it starts. Only npm needs them.
  if (process.env.NODE_EXTRA_CA_CERTS) process.env.npm_config_cafile ??= process.env.NODE_EXTRA_CA_CERTS;
  delete process.env.NODE_EXTRA_CA_CERTS;
  globalThis.postgres = await startPostgres();
  process.env.HOPGATE_TEST_POSTGRES = globalThis.postgres.url;
}
