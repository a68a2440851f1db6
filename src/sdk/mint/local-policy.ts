import type { Reason } from "../../core/api/types.js";
import type { Chain } from "../../core/chain/chain.js";
import { parseZones } from "../../core/grant/zone.js";
import { builtInBundle } from "../../core/policy/bundle.js";
import { Engine } from "../../core/policy/engine.js";
import { HopJudge } from "../../core/policy/hops.js";
import { NO_SETTINGS } from "../../core/policy/settings.js";

const module = new WebAssembly.Module(builtInBundle().wasm);
let latest: { zones: string; judge: HopJudge } | undefined;

/** What the shipped policy says of a chain's last token. What it says of the others is the service's to act on. */
export function judgeLastHop(chain: Chain, zones: Record<string, string[]>): Reason[] {
  const key = JSON.stringify(zones);
  if (latest?.zones !== key)
    latest = { zones: key, judge: new HopJudge(new Engine(module, { ...NO_SETTINGS, zones: parseZones(zones) })) };
  return latest.judge.judge(chain).reasons.filter(({ hop }) => hop === chain.tokens.length - 1);
}
