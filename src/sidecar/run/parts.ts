import type { Hopgate } from "../../sdk/hopgate.js";
import type { Destinations } from "../egress/destinations.js";
import type { SidecarConfig } from "../setup/config.js";
import type { Reporter } from "../setup/reporter.js";
import type { RunningTasks } from "../tasks/running-tasks.js";

/** What the sidecar's two sides share. */
export interface SidecarParts {
  config: SidecarConfig;
  gate: Hopgate;
  /** The service's, to keep out of the environment of MCP servers. */
  token: string;
  tasks: RunningTasks;
  destinations: Destinations;
  reporter: Reporter;
}
