import type { Effective, Profile } from "../../core/api/types.js";
import type { Chain } from "../../core/chain/chain.js";
import { ChainMemory } from "../../core/chain/memory.js";
import type { Token } from "../../core/chain/token.js";
import { parseConstraint } from "../../core/grant/constraint.js";
import { selectorFormOf } from "../../core/grant/scope.js";
import { parseZones } from "../../core/grant/zone.js";
import { builtInBundle } from "../../core/policy/bundle.js";
import { Engine } from "../../core/policy/engine.js";
import { Findings, GATES } from "../../core/policy/gates.js";
import { HopJudge } from "../../core/policy/hops.js";
import { pinsOf } from "../../core/policy/request-input.js";
import { NO_SETTINGS } from "../../core/policy/settings.js";
import { refusalOf } from "../client/errors.js";

// The shipped policy in this process, for what a signer should know before it signs. It never allows anything.

const module = new WebAssembly.Module(builtInBundle().wasm);
let latest: { zones: string; engine: Engine } | undefined;
const memory = new ChainMemory();

function engineFor(zones: Record<string, string[]>): Engine {
  const key = JSON.stringify(zones);
  if (latest?.zones !== key)
    latest = { zones: key, engine: new Engine(module, { ...NO_SETTINGS, zones: parseZones(zones) }) };
  return latest.engine;
}

/** Throws what the service would say of a chain's last token. What it says of the others is the service's to act on. */
export function requireSoundLastHop(chain: Chain, zones: Record<string, string[]>): void {
  const engine = engineFor(zones);
  const findings = new Findings();
  findings.addVerdict("context", engine.evaluate("pins", { chain: { pins: pinsOf(chain) } }));
  memory.keepUnverified(chain.tokens.slice(0, -1));
  const { reasons: ofHops } = new HopJudge(engine, memory).judge(chain);
  const reasons = [...ofHops, ...findings.listReasons()].filter(({ hop }) => hop === chain.tokens.length - 1);
  if (reasons[0]) throw refusalOf(GATES[reasons[0].gate].fault, reasons);
}

export interface Excess {
  /** The scopes that `effective` does not cover. */
  scopes: string[];
  /** Every bound of `effective` is implied by one of the token's. */
  bounds_kept: boolean;
}

/** What a token grants beyond the effective authority that the service found for it. */
export function excessOver(effective: Effective, token: Token, profile: Profile): Excess {
  const limit = {
    scopes: Object.fromEntries(effective.scopes.map((scope) => [scope, selectorFormOf(scope, profile)])),
    constraints: effective.constraints.map((constraint) => parseConstraint(constraint, profile)),
  };
  const engine = latest?.engine ?? engineFor({});
  return engine.evaluate("excess", {
    grant: { scopes: token.scopes, constraints: token.constraints },
    limit,
  }) as Excess;
}
