import { withSubject } from "../../core/base/errors.js";
import type { Bundle } from "../../core/policy/bundle.js";
import { Policy } from "../../core/policy/policy.js";
import { NO_SETTINGS } from "../../core/policy/settings.js";

/** A worker that could not take a policy would go on with the old one, unnoticed. */
export function requireLoadable(bundle: Bundle): void {
  withSubject(
    "the compiled policy cannot be loaded, perhaps because its data has too many values for 256 MiB",
    () => new Policy(bundle, NO_SETTINGS),
  );
}
