import { builtInBundle, type Bundle } from "../core/policy/bundle.js";
import type { Config } from "../service/config/schema.js";
import { readPolicyDir } from "../service/rules/source.js";

/** The policy that a server with this configuration would use, or that of `directory`. */
export async function bundleFor(config: Config, directory?: string): Promise<Bundle> {
  if (directory === undefined && config.policy_bundle !== undefined) {
    const source = (await import("../service/rules/policy-source.js")).policySource(config);
    // What the server last accepted from a URL is what is in force.
    return (source.lastAccepted?.() ?? (await source.look())).load();
  }
  const source = directory ?? config.policy_dir;
  const files = source === undefined ? undefined : await readPolicyDir(source);
  return files?.size
    ? (await (await import("../service/rules/compile.js")).compilePolicy(files, config)).bundle
    : builtInBundle();
}
