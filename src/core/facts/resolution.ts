import type { ScopeForm } from "../grant/scope.js";

export type PathKind = "file" | "directory" | "missing";

/** The facts about one action's resource. */
export interface Resolution {
  form: ScopeForm;
  /** The path or host as named, for a pattern its fixed leading directory. Null if there is none, or it cannot be read. */
  named: string | null;
  /** The other paths that it stands for. What lies beneath one of them, or beneath `named`, is left out. */
  reaches: string[];
  /** Set if `reaches` has only the paths that decide the request: the size and SHA-256 of the JSON of them all. */
  abridged?: { bytes: number; sha256: string };
  /** For a path in `reaches` that took several links, what it read as after each but the last. */
  via?: Record<string, string[]>;
  /** What else opening its paths may touch: where a link that is kept as named leads, and other spellings of a name. */
  aliases?: string[];
  /** What each path to open is, and then each alias. For a link, what it leads to. Not known if an enforcer resolved them. */
  kinds?: PathKind[];
  /** The port of a host. */
  port?: number;
  /** Why it is unresolvable. */
  problem: string | null;
}
