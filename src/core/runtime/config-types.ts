import type { TOptional, TString } from "@sinclair/typebox";
import { anything, closed, list, object, optional, raw, text, whole } from "../base/schema.js";

// The kinds of value that several parts of the configuration have.

export const name = (): TString => text({ minLength: 1 });
export const optionalName = (): TOptional<TString> => optional(name());

/** `loadConfigFile` makes it absolute. */
export const filePath = (options: object = {}): TString => text({ minLength: 1, isPath: true, ...options });

export const Pattern = text({ pattern: "^[^*]+\\*?$|^\\*$", description: "an exact name, or a prefix that ends in *" });
export const ExactName = text({ pattern: "^[^*]+$", description: "one holder's exact name" });
const Constraint = raw<{ key: string }>({ type: "object" });
export const NarrowSchema = object({ scopes: optional(list(name())), constraints: optional(list(Constraint)) }, closed);

export const keyLocation = {
  jwks: optional(object({ keys: list(anything()) })),
  jwks_file: optional(filePath()),
  jwks_uri: optionalName(),
  jwks_refresh_s: optional(whole({ minimum: 1, maximum: 86_400 })),
};

export const isUrl = (location: string): boolean => /^[a-z][a-z0-9+.-]*:\/\//i.test(location);
