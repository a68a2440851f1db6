// The layers of docs/architecture.md.

/** What each layer may import, besides itself. */
const LAYERS = {
  core: [],
  service: ["core"],
  sdk: ["core"],
  sidecar: ["core", "sdk"],
  cli: ["core", "service", "sdk", "sidecar"],
  console: ["core"],
  demo: ["core", "service", "sdk", "cli"],
};

/** The one part of the SDK that starts a service. */
const TESTING = "sdk/testing";

const FACT_FINDERS = ["core/chain", "core/resolve", "service/endpoint", "service/status", "service/state"];

const inside = (...folders) => `^src/(${folders.join("|")})/`;
const rule = (name, from, to, rest) => ({ name, severity: "error", from, to, ...rest });

export default {
  forbidden: [
    rule("no-cycle", {}, { circular: true }),
    rule("no-cycle-of-folders", { path: "^src/[^/]+/" }, { circular: true }, { scope: "folder" }),
    rule("known-layer", { path: "^src/", pathNot: inside(...Object.keys(LAYERS)) }, {}),
    ...Object.entries(LAYERS).map(([layer, below]) =>
      rule("no-upward-import", { path: inside(layer), pathNot: inside(TESTING) }, { path: "^src/", pathNot: inside(layer, ...below) }),
    ),
    rule("no-upward-import", { path: inside(TESTING) }, { path: "^src/", pathNot: inside("core", "service", "sdk") }),
    rule("no-upward-import", { path: "^src/", pathNot: inside(TESTING) }, { path: inside(TESTING) }),
    ...FACT_FINDERS.map((finder) =>
      rule(
        "fact-finders-stand-alone",
        { path: inside(finder) },
        { path: inside("core/policy", ...FACT_FINDERS), pathNot: inside(finder) },
      ),
    ),
    rule(
      "guards-know-no-framework",
      { path: inside("sdk/guard", "sdk/client") },
      { path: ["@a2a-js/sdk", "async_hooks", "^src/sdk/a2a/", "^src/sdk/hopgate"] },
    ),
    rule("decide-knows-no-http", { path: inside("service/decide") }, { path: ["^src/service/http/", "express"] }),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: "node_modules" },
};
