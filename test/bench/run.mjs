// npm run bench [-- PART...]. Linux, with two cores: the server runs on one and the load on the other.
const PARTS = {
  opa: "./versus-opa.js",
  cerbos: "./versus-cerbos.js",
  workers: "./workers.js",
  features: "./features.js",
  rules: "./rules.js",
  sizes: "./sizes.js",
  tenfold: "./tenfold.js",
  interfaces: "./interfaces.js",
  mcp: "./mcp.js",
  sidecar: "./sidecar.js",
  log: "./big-log.js",
  shipping: "./shipping.js",
  memory: "./memory.js",
  soak: "./soak.js",
};
const chosen =
  process.argv.length > 2
    ? process.argv.slice(2)
    : ["opa", "cerbos", "workers", "features", "rules", "sizes", "tenfold", "interfaces", "mcp", "sidecar"];
const unknown = chosen.filter((part) => !(part in PARTS));
if (unknown.length > 0) throw new Error(`No part is named ${unknown}; there are ${Object.keys(PARTS).join(", ")}`);
for (const part of chosen) {
  console.log(`\n== ${part}`);
  await import(PARTS[part]);
}
process.exit();
