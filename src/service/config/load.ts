import { loadConfigFile } from "../../core/runtime/config-file.js";
import { checkConfig, ConfigSchema, type Config } from "./schema.js";

/** Secrets stay unread: see `resolveSecrets`. */
export function loadConfig(path: string): Config {
  return loadConfigFile(path, ConfigSchema, checkConfig);
}
