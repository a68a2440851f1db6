import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { afterThisTest } from "../kit/lifecycle.js";
import { eventually, ROOT } from "../kit/machine.js";
import { newDatabase, query } from "../kit/postgres.js";
import { Service } from "../kit/service.js";

describe.each([1, 2])("what was stored in version %i of the formats", (version) => {
  test.each(["embedded", "postgres"])("opens whole, with the %s store", async (kind) => {
    const directory = join(ROOT, "test/frozen", `version-${version}`, kind);
    const { config, requests, decisionId } = JSON.parse(readFileSync(join(directory, "use.json"), "utf8"));
    const store = kind === "postgres" ? await newDatabase() : undefined;
    if (store) await query(store, readFileSync(join(directory, "store.sql"), "utf8"));
    const service = new Service({ ...config, store });
    afterThisTest(() => service.stop("SIGKILL"));
    cpSync(join(directory, "state"), service.stateDir, { recursive: true });
    await service.start();

    expect(await service.decide(requests.spend)).toMatchObject({ allow: true, budgets: [{ remaining: 20 }] });
    expect(await service.outcome(requests.revoked)).toBe("freshness/revoked");
    expect(await service.outcome(requests.lifted)).toBe("allow");
    await eventually(async () => {
      const { body } = await service.call("GET", `/v1/decisions?agent=${requests.spend.audience}`);
      expect(body.decisions).toMatchObject([{ allow: true }, { decision_id: decisionId }]);
    });
    await service.stop();
    expect((await service.cli("audit", "verify", "--json")).json).toMatchObject({ valid: true, decisions: 5 });
    expect((await service.cli("audit", "replay", "--json")).json).toMatchObject({ replayed: 5, changed: [] });
  });
});
