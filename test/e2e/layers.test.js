// The lint rule for the layers can fail.
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { ROOT, run, scratch } from "../kit/machine.js";

const DEPCRUISE = join(ROOT, "node_modules/.bin/depcruise");
const importing = (path) => `import type { T } from "${path}";\nexport type T2 = T;\n`;
const LEAF = "export type T = string;\n";

test.each([
  ["no-upward-import", { "src/core/a/a.ts": importing("../../service/b/b.js"), "src/service/b/b.ts": LEAF }],
  ["no-upward-import", { "src/sdk/a.ts": importing("../service/b/b.js"), "src/service/b/b.ts": LEAF }],
  ["no-upward-import", { "src/sdk/a.ts": importing("./testing/b.js"), "src/sdk/testing/b.ts": LEAF }],
  ["no-upward-import", { "src/sdk/testing/a.ts": importing("../../sidecar/b.js"), "src/sidecar/b.ts": LEAF }],
  ["no-cycle", { "src/sdk/a.ts": importing("./b.js"), "src/sdk/b.ts": importing("./a.js") }],
  [
    "no-cycle-of-folders",
    {
      "src/service/a/uses.ts": importing("../b/leaf.js"),
      "src/service/b/uses.ts": importing("../a/leaf.js"),
      "src/service/a/leaf.ts": LEAF,
      "src/service/b/leaf.ts": LEAF,
    },
  ],
  ["known-layer", { "src/common/a.ts": importing("../core/b.js"), "src/core/b.ts": LEAF }],
  ["fact-finders-stand-alone", { "src/core/resolve/a.ts": importing("../policy/b.js"), "src/core/policy/b.ts": LEAF }],
  ["guards-know-no-framework", { "src/sdk/guard/a.ts": importing("node:async_hooks") }],
  ["decide-knows-no-http", { "src/service/decide/a.ts": importing("../http/b.js"), "src/service/http/b.ts": LEAF }],
])("%s is enforced", async (rule, files) => {
  const args = ["src", "--config", join(ROOT, ".dependency-cruiser.js")];
  const { status, stdout } = await run(DEPCRUISE, args, { cwd: scratch(files) });
  expect(stdout).toContain(`error ${rule}:`);
  expect(status).toBeGreaterThan(0);
});
