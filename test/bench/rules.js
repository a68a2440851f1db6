// What a team's own policy costs: in a decision, when it is edited, and while nothing happens.
import { readFileSync } from "node:fs";
import { eventually, scratch, sleep, writeFiles } from "../kit/machine.js";
import { act, rule } from "../kit/rules.js";
import { ask, extend, load, median, newService, parentOf, requestFile, ROUNDS, SERVER_CORE, times } from "./harness.js";

const ENTRIES = 20_000;
const agents = (edit) => times(ENTRIES, (n) => [`spiffe://acme.example/agent-${n}`, { owner: `team-${n % 50}`, edit }]);
const asJson = (edit) => ({ "agents/data.json": Object.fromEntries(agents(edit)) });
const asYaml = (edit) => ({
  "agents/data.yaml": agents(edit)
    .map(([id, { owner }]) => `${id}: { owner: ${owner}, edit: ${edit} }`)
    .join("\n"),
});

const started = (files) => {
  const directory = scratch(files);
  return newService({ policy_dir: directory }).start({ launcher: SERVER_CORE });
};

const requests = requestFile(times(1000, (n) => ask("act", extend(parentOf(n), n), n)));
const policies = {
  "one rule that compares": { "site/a.rego": rule('input.audience == "none"') },
  "a look-up among 20,000": { "site/a.rego": rule('data.agents[input.audience].owner == "none"'), ...asJson(0) },
  "a regex": { "site/a.rego": rule("regex.match(`^spiffe://[a-z]+\\.invalid/`, input.audience)") },
};
const services = await Promise.all(Object.values(policies).map(started));
const rounds = [];
for (let round = 0; round <= ROUNDS; round++) {
  rounds.push([]);
  for (const service of services) rounds[round].push((await load(`${service.url}/v1/decide`, requests, 2)).rate);
}
for (const [index, name] of Object.keys(policies).entries()) {
  const measured = rounds.slice(1);
  console.log(
    `${name}: ${median(measured.map((rates) => rates[index])).toFixed(0)}/s, ${median(measured.map((rates) => rates[index] / rates[0])).toFixed(2)} of the first`,
  );
  await services[index].stop();
}

for (const [format, data] of Object.entries({ JSON: asJson, YAML: asYaml })) {
  const service = await started({
    "site/a.rego": rule('data.agents["spiffe://acme.example/agent-7"].edit == 1'),
    ...data(0),
  });
  const edited = data(1);
  const start = performance.now();
  writeFiles(service.config.policy_dir, edited);
  await eventually(async () => {
    if ((await service.decide(act(service, "crm.read"))).allow) throw new Error("not yet");
  });
  console.log(
    `an edit of 20,000 entries in ${format} is in force after ${((performance.now() - start) / 1000).toFixed(1)} s`,
  );
  await service.stop();
}

const idle = await started(Object.fromEntries(times(200, (n) => [`site/r${n}.rego`, rule(`input.task.id == "${n}"`)])));
/** The nanoseconds that its main thread has run for. */
const busy = () => Number(readFileSync(`/proc/${idle.process.pid}/schedstat`, "utf8").split(" ")[0]);
await sleep(5000);
const before = busy();
await sleep(10_000);
console.log(`watching 200 files takes ${((busy() - before) / 1e8).toFixed(1)}% of a core`);
await idle.stop();
