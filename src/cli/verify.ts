import { now, parseTime } from "../core/base/time.js";
import { ChainVerifier } from "../core/chain/verifier.js";
import { Policy } from "../core/policy/policy.js";
import { settingsOf } from "../service/config/settings.js";
import { ListedAgents } from "../service/trust/agents.js";
import { openIssuers } from "../service/trust/issuers.js";
import { readChain, requireConfig, type ConfigOption } from "./inputs.js";
import { paint, verdictLines, warnings, type Outcome } from "./output.js";
import { bundleFor } from "./policy-source.js";

export async function verify(
  options: ConfigOption & { at?: string; audience?: string },
  path: string,
): Promise<Outcome> {
  const config = await requireConfig(options);
  const texts = readChain(path);
  const at = options.at === undefined ? now() : parseTime(options.at);
  const [issuers, agents, bundle] = await Promise.all([
    openIssuers(config, warnings),
    ListedAgents.open(config.agents, warnings),
    bundleFor(config),
  ]);
  const policy = new Policy(bundle, settingsOf(config));
  const chain = await new ChainVerifier(issuers).verify(texts);
  const { reasons, gates, effective } =
    "refusal" in chain
      ? policy.refuse(chain.refusal, chain.profile)
      : policy.judgeOffline(chain, { now: at, listed_agents: await agents.check(chain) }, options.audience);
  const valid = reasons.length === 0;
  const heading = valid
    ? `${paint("green", "VALID")}  This says nothing of revocations, or of who holds the chain.`
    : paint("red", "INVALID");
  return {
    yes: valid,
    json: { valid, profile: chain.profile, reasons, gates, effective },
    lines: [heading, ...verdictLines({ reasons, gates, effective })],
  };
}
