import type { Profile } from "../api/types.js";
import type { KeySource } from "./key-source.js";

export interface Issuer {
  readonly iss: string;
  readonly profile: Profile;
  readonly algorithms: readonly string[];
  readonly keys: KeySource;
  readonly statusUris: readonly string[];
}
