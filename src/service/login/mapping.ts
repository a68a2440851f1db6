// From a person's claims to a principal and a grant.
import { quote } from "../../core/base/errors.js";
import type { GrantConfig } from "./config.js";
import type { Subject } from "./providers.js";
import { LoginRefused } from "./request.js";

export const DEFAULT_PRINCIPAL = "${iss}#${sub}";

/** Many providers let anyone write any address into a profile. */
function claimOf({ claims }: Subject, name: string): unknown {
  if (name === "email" && claims.email_verified !== true) return undefined;
  return Object.hasOwn(claims, name) ? claims[name] : undefined;
}

export function fill(template: string, subject: Subject): string {
  return template.replace(/\$\{([^{}]+)\}/g, (_, name: string) => {
    const value = claimOf(subject, name);
    // A revocation reads a last * as a prefix, and takes no control character or outer space.
    if (typeof value === "string" && /^[^\p{Cc}*]+$/u.test(value) && value === value.trim()) return value;
    const needed = name === "email" ? "an email, with email_verified true" : `the claim ${quote(name)}`;
    throw new LoginRefused("invalid_grant", `The subject token needs ${needed}, as plain text`);
  });
}

export const principalOf = (subject: Subject): string => fill(subject.provider.principal ?? DEFAULT_PRINCIPAL, subject);

export function copiedClaims(subject: Subject): Record<string, unknown> {
  const present = subject.provider.claims.filter((name) => claimOf(subject, name) !== undefined);
  return Object.fromEntries(present.map((name) => [name, claimOf(subject, name)]));
}

export function isFor({ providers, when }: GrantConfig, subject: Subject): boolean {
  const hasClaims = Object.entries(when).every(([name, wanted]) => [claimOf(subject, name)].flat().includes(wanted));
  return hasClaims && (providers?.includes(subject.provider.iss) ?? true);
}
