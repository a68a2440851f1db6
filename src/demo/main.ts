// `npm run demo`: plays each scene without hopgate, then with it.
import { chainLines } from "../cli/browse.js";
import { paint, printable, reasonLines } from "../cli/output.js";
import type { ExplainedDecision, LoggedDecision } from "../core/api/types.js";
import { perform } from "./cast.js";
import { scenesOn } from "./scenes.js";
import { buildStage } from "./stage.js";

const stage = await buildStage();
const say = (...lines: string[]): boolean =>
  process.stdout.write(`${lines.join("\n").replaceAll(stage.directory, "")}\n`);

say("A2A agents (an orchestrator, a planner and those that it hands work to) talk over HTTPS on loopback.");
try {
  for (const [index, scene] of scenesOn(stage).entries()) {
    say("", paint("bold", `${index + 1}. ${scene.title}`), scene.story, "");
    const unguarded = await perform(stage, scene, false);
    say(
      `  Unguarded: ${scene.harmed(unguarded.effects) ? paint("red", "HARM") : "done"}. The answer: ${printable(unguarded.answer)}`,
    );

    const guarded = await perform(stage, scene, true);
    const {
      decisions: [latest],
    } = (await stage.admin.call("GET", "/v1/decisions?limit=1")) as { decisions: LoggedDecision[] };
    const { allow, phase, hops, reasons } = (await stage.admin.call(
      "GET",
      `/v1/decisions/${latest?.decision_id}`,
    )) as ExplainedDecision;
    const harmed = scene.harmed(guarded.effects);
    const harmless = allow
      ? `${paint("green", "allowed")}. The answer: ${printable(guarded.answer)}`
      : `${paint("green", "refused")} at ${phase}, and nothing happened.`;
    const result = harmed ? paint("red", "HARM") : harmless;
    say(`  Guarded:   ${result}`, "", ...chainLines(hops, reasons), ...reasonLines(reasons));
    if (harmed) process.exitCode = 1;
  }
} finally {
  await stage.close();
}
