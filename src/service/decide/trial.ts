import type { Gate, Verdict } from "../../core/api/types.js";
import { now, parseTime } from "../../core/base/time.js";
import type { ClientConfig } from "../trust/clients.js";

export const isOnTrial = ({ observe_until: until }: ClientConfig): boolean =>
  until !== undefined && now() < parseTime(until);

/** A chain that is forged, expired or revoked is stopped all the same, as is one of which that is not known. */
export const ENFORCED_GATES: readonly Gate[] = ["verification", "freshness"];

export const isOnlyObserved = (client: ClientConfig, { allow, gates }: Verdict): boolean =>
  !allow && isOnTrial(client) && ENFORCED_GATES.every((gate) => gates[gate] === "pass");
