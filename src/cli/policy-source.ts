import type { Config } from "../config/schema.js";
import { builtInBundle, type Bundle } from "../policy/bundle.js";
import { readPolicyDir } from "../workbench/source.js";

/** The policy that a server with this configuration would use, or that of `directory`. */
export async function bundleFor(config: Config, directory?: string): Promise<Bundle> {
  if (directory === undefined && config.policy_bundle !== undefined)
    return (await import("../workbench/compile.js")).loadBundle(config.policy_bundle);
  const source = directory ?? config.policy_dir;
  const files = source === undefined ? undefined : await readPolicyDir(source);
  return files?.size
    ? (await (await import("../workbench/compile.js")).compilePolicy(files, config)).bundle
    : builtInBundle();
}
