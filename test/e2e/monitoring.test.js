import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { afterThisTest, startService } from "../kit/lifecycle.js";
import { eventually, freePort, onPath, ROOT, run, scratch } from "../kit/machine.js";

const ALERTS = join(ROOT, "docs/deploy/alerts.yaml");

(onPath("promtool") ? describe : describe.skip)("monitoring", () => {
  test("each alert fires on its fault, and none on a healthy service", async () => {
    expect(await run("promtool", ["test", "rules", join(ROOT, "test/e2e/alerts-test.yaml")])).toMatchObject({
      status: 0,
    });
  });

  test("a real Prometheus scrapes two workers, and every panel and alert finds its metrics", async () => {
    const url = "https://saas.example/a2a";
    const waive = ["card_unsigned", "certificate_untrusted", "host_mismatch", "principal_unattested"];
    const service = await startService({
      workers: 2,
      decision_log: { sink: { url: `http://127.0.0.1:${await freePort()}` } },
      endpoint_exceptions: [{ principal: "saas", url, expires: "2999-01-01", waive, reason: "r" }],
    });
    const chain = service.chain.grant(["crm.read"], { to: { ...service.issuer, id: "saas" }, card: { url } });
    const traffic = () =>
      Promise.all([
        service.decide(chain.act()),
        service.decide(chain.request("send", [], { target: { url, card: { url }, certificates: ["x"] } })),
      ]);
    await traffic();
    const linted = spawnSync("promtool", ["check", "metrics"], {
      input: (await service.call("GET", "/metrics")).body,
      encoding: "utf8",
    });
    expect(linted.stdout + linted.stderr).toBe("");

    const address = `127.0.0.1:${await freePort()}`;
    const cwd = scratch({
      "prometheus.yml": {
        global: { scrape_interval: "500ms" },
        rule_files: [ALERTS],
        scrape_configs: [{ job_name: "hopgate", static_configs: [{ targets: [new URL(service.url).host] }] }],
      },
    });
    const prometheus = spawn(
      "prometheus",
      ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`],
      { cwd, stdio: "ignore" },
    );
    afterThisTest(() => prometheus.kill("SIGKILL") && once(prometheus, "exit"));
    const ask = async (query) =>
      (await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json()).data.result;

    const { panels } = JSON.parse(readFileSync(join(ROOT, "docs/deploy/dashboard.json"), "utf8"));
    const queries = [
      ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll("$__rate_interval", "1m"))),
      ...new Set(readFileSync(ALERTS, "utf8").match(/hopgate_\w+/g)),
    ];
    await eventually(async () => {
      await traffic();
      for (const query of queries) expect([query, (await ask(query)).length > 0]).toEqual([query, true]);
    }, 45);
    expect((await ask("hopgate_workers_ready"))[0].value[1]).toBe("2");
  });
});
