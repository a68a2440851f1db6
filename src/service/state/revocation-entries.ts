// What the freshness gate is told of the revocations that name one token. An agent can make a thousand of its own, so the
// number is kept down. The gate still says which of them hit.
import type { Profile, Revocation } from "../../core/api/types.js";
import type { RevocableToken } from "../../core/facts/revocable.js";
import type { RevocationFact } from "../../core/facts/schemas.js";
import { parseScopes, selectorFormOf } from "../../core/grant/scope.js";

const MAX_ENTRIES = 256;
const MAX_SCOPE_BYTES = 32 << 10;

/** How every scope that this one covers begins. Hosts are told apart by their ends and by zones, so not here. */
function stemOf(scope: string): string {
  if (scope.startsWith("net:")) return scope.slice(0, scope.indexOf(":", 4) + 1);
  return scope.endsWith("*") ? scope.slice(0, -1) : scope;
}

/** A look-up by prefix, as that of names is: it leaves out only a revocation whose scope begins like none of the token's. */
export function isCandidateFor({ scopes }: RevocableToken): (revocation: Revocation) => boolean {
  let held: string[] | undefined;
  return ({ scope }) => {
    if (scope === undefined) return true;
    held ??= Object.keys(scopes).map(stemOf);
    const stem = stemOf(scope);
    return held.some((other) => stem.startsWith(other) || other.startsWith(stem));
  };
}

export function entriesOf(named: Revocation[], profile: Profile): RevocationFact["entries"] {
  const entries: RevocationFact["entries"] = [];
  const seen = new Set<string>();
  let bytes = 0;
  for (const { id, epoch, allow_reissue = false, scope: given } of named.sort((a, b) => a.epoch - b.epoch).reverse()) {
    // Past the limit a revocation loses its scope, and so hits all that it would have and more.
    const scope = entries.length < MAX_ENTRIES && bytes < MAX_SCOPE_BYTES ? given : undefined;
    // Of those that differ only in their epoch, the latest hits whatever the others do.
    const kind = `${allow_reissue} ${scope ?? ""}`;
    if (seen.has(kind)) continue;
    seen.add(kind);
    bytes += scope?.length ?? 0;
    entries.push({
      id,
      epoch,
      allow_reissue,
      scope: scope === undefined ? undefined : parseScopes([scope], profile, selectorFormOf),
    });
  }
  return entries;
}
