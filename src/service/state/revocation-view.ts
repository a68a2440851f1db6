import type { Revocation } from "../../core/api/types.js";
import type { RevocableChain, RevocableToken } from "../../core/facts/revocable.js";
import type { RevocationFact } from "../../core/facts/schemas.js";
import { parseScopes, selectorFormOf } from "../../core/grant/scope.js";
import { matchesName, NameIndex } from "./name-index.js";

/** Every change to the revocations has a version, so a view reads only what is new to it. */
export interface RevocationRow {
  version: number;
  id: string;
  /** Null once it is lifted. */
  body: string | null;
}

/** Most selective first. A revocation is filed under the first that it has. */
const MEMBERS = ["jti", "key", "grantee", "principal", "issuer"] as const;
type Member = (typeof MEMBERS)[number];

/** The revocations in force, indexed so that their number does not slow a decision. */
export class RevocationView {
  /** That of the last change applied. */
  version = 0;
  readonly #byId = new Map<string, Revocation>();
  readonly #filed = Object.fromEntries(MEMBERS.map((member) => [member, new NameIndex()])) as Record<
    Member,
    NameIndex<Revocation>
  >;

  /** `rows` are in the order of their versions. */
  apply(rows: Iterable<RevocationRow>): void {
    for (const { version, id, body } of rows) {
      this.#remove(id);
      if (body !== null) this.#add(JSON.parse(body) as Revocation);
      this.version = version;
    }
  }

  /** Oldest first. */
  list(): Revocation[] {
    return [...this.#byId.values()];
  }

  /** For each token, the revocations that name it. Whether they hit it is for the freshness gate. */
  matching({ tokens, signers, profile }: RevocableChain): RevocationFact[] | undefined {
    if (this.#byId.size === 0) return undefined;
    let facts: RevocationFact[] | undefined;
    for (let hop = 0; hop < tokens.length; hop++) {
      const token = tokens[hop] as RevocableToken;
      const named = this.#matching(token, signers[hop]?.thumbprint ?? "");
      if (!named) continue;
      // Of those that differ only in their epoch, the latest hits whatever the others do.
      const latest = new Map(
        named
          .sort((a, b) => a.epoch - b.epoch)
          .map((revocation) => [`${revocation.allow_reissue} ${revocation.scope ?? ""}`, revocation]),
      );
      const entries = [...latest.values()].map(({ id, epoch, allow_reissue = false, scope }) => {
        return {
          id,
          epoch,
          allow_reissue,
          scope: scope === undefined ? undefined : parseScopes([scope], profile, selectorFormOf),
        };
      });
      (facts ??= []).push({
        hop,
        token: {
          iat: Math.min(token.iat, token.login?.iat ?? Infinity),
          scopes: entries.some(({ scope }) => scope) ? token.scopes : undefined,
        },
        entries,
      });
    }
    return facts;
  }

  #matching(token: RevocableToken, signer: string): Revocation[] | undefined {
    const { holder, holderKey, sub, iss } = token;
    const candidates: Revocation[] = [];
    this.#filed.jti.collect(token.jti, candidates);
    this.#filed.key.collect(signer, candidates);
    this.#filed.key.collect(holderKey ?? "", candidates);
    this.#filed.grantee.collect(holder, candidates);
    this.#filed.principal.collect(sub, candidates);
    this.#filed.issuer.collect(iss, candidates);
    if (candidates.length === 0) return undefined;
    const named = candidates.filter(
      ({ jti = token.jti, key = signer, grantee, principal, issuer }) =>
        jti === token.jti &&
        (key === signer || key === holderKey) &&
        matchesName(grantee, holder) &&
        matchesName(principal, sub) &&
        matchesName(issuer, iss),
    );
    return named.length > 0 ? named : undefined;
  }

  #placeOf(revocation: Revocation): [NameIndex<Revocation>, string] {
    const member = MEMBERS.find((name) => revocation[name] !== undefined) as Member;
    return [this.#filed[member], revocation[member] as string];
  }

  #add(revocation: Revocation): void {
    const [index, name] = this.#placeOf(revocation);
    index.add(name, revocation);
    this.#byId.set(revocation.id, revocation);
  }

  #remove(id: string): void {
    const revocation = this.#byId.get(id);
    if (!revocation) return;
    const [index, name] = this.#placeOf(revocation);
    index.remove(name, revocation);
    this.#byId.delete(id);
  }
}
