import type { Revocation } from "../../core/api/types.js";
import type { RevocableChain, RevocableToken } from "../../core/facts/revocable.js";
import type { RevocationFact } from "../../core/facts/schemas.js";
import { matchesName, NameIndex } from "./name-index.js";
import { entriesOf, isCandidateFor } from "./revocation-entries.js";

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

export interface Listed {
  version: number;
  revocation: Revocation;
}

/** The revocations in force, indexed so that their number does not slow a decision. */
export class RevocationView {
  /** The last change applied, and the revocation that it was to. */
  version = 0;
  lastId: string | undefined;
  /** In the order of their versions, with a gap for each that has been lifted. */
  readonly #revocations: (Revocation | undefined)[] = [];
  readonly #versions: number[] = [];
  readonly #positions = new Map<string, number>();
  readonly #filed = Object.fromEntries(MEMBERS.map((member) => [member, new NameIndex()])) as Record<
    Member,
    NameIndex<Revocation>
  >;

  get size(): number {
    return this.#positions.size;
  }

  /** `rows` are in the order of their versions. */
  apply(rows: Iterable<RevocationRow>): void {
    for (const { version, id, body } of rows) {
      this.#remove(id);
      if (body !== null) this.#add(JSON.parse(body) as Revocation, version);
      this.version = version;
      this.lastId = id;
    }
  }

  /** Oldest first. */
  list(): Revocation[] {
    return this.#revocations.filter((revocation) => revocation !== undefined);
  }

  /** Those with a lower version than `before`, newest first. */
  *newestFirst(before = Infinity): Generator<Listed> {
    for (let position = this.#versions.findLastIndex((version) => version < before); position >= 0; position--) {
      const revocation = this.#revocations[position];
      if (revocation) yield { version: this.#versions[position] as number, revocation };
    }
  }

  /** For each token, the revocations that name it. Whether they hit it is for the freshness gate. */
  matching({ tokens, signers, profile }: RevocableChain): RevocationFact[] | undefined {
    if (this.size === 0) return undefined;
    let facts: RevocationFact[] | undefined;
    for (let hop = 0; hop < tokens.length; hop++) {
      const token = tokens[hop] as RevocableToken;
      const named = this.#matching(token, signers[hop]?.thumbprint ?? "")?.filter(isCandidateFor(token));
      if (!named?.length) continue;
      const entries = entriesOf(named, profile);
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

  #add(revocation: Revocation, version: number): void {
    const [index, name] = this.#placeOf(revocation);
    index.add(name, revocation);
    this.#positions.set(revocation.id, this.#revocations.length);
    this.#revocations.push(revocation);
    this.#versions.push(version);
  }

  #remove(id: string): void {
    const position = this.#positions.get(id) ?? -1;
    const revocation = this.#revocations[position];
    if (!revocation) return;
    const [index, name] = this.#placeOf(revocation);
    index.remove(name, revocation);
    this.#revocations[position] = undefined;
    this.#positions.delete(id);
  }
}
