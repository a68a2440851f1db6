import { scratch } from "./machine.js";
import { startPostgres } from "./postgres.js";

export default async function setUp() {
  // Makes the directory that every worker's scratch files go under.
  scratch();
  globalThis.postgres = await startPostgres();
  process.env.HOPGATE_TEST_POSTGRES = globalThis.postgres.url;
}
