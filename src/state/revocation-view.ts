import type { Revocation } from "../api/types.js";
import type { VerifiedChain } from "../chain/chain.js";
import type { Token } from "../chain/token.js";
import { parseScopes, selectorFormOf } from "../grant/scope.js";
import type { RevocationFact } from "../policy/input.js";
import type { RevocationRow } from "./store.js";

/** Most selective first. A revocation is filed under the first that it has. */
const MEMBERS = ["jti", "key", "grantee", "principal", "issuer"] as const;
type Member = (typeof MEMBERS)[number];

/** The revocations in force, indexed so that their number does not slow a decision. */
export class RevocationView {
  /** That of the last change applied. */
  version = 0;
  readonly #byId = new Map<string, Revocation>();
  readonly #filed = Object.fromEntries(MEMBERS.map((member) => [member, new Map()])) as Record<
    Member,
    Map<string, Revocation[]>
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
  naming({ tokens, signers, profile }: VerifiedChain): RevocationFact[] | undefined {
    if (this.#byId.size === 0) return undefined;
    let facts: RevocationFact[] | undefined;
    for (let hop = 0; hop < tokens.length; hop++) {
      const token = tokens[hop] as Token;
      const named = this.#naming(token, signers[hop]?.thumbprint ?? "");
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
        token: { iat: token.iat, scopes: entries.some(({ scope }) => scope) ? token.scopes : undefined },
        entries,
      });
    }
    return facts;
  }

  #naming({ jti, holder, holderKey, sub, iss }: Token, signer: string): Revocation[] | undefined {
    const filed = this.#filed;
    const lists = [
      filed.jti.get(jti),
      filed.key.get(signer),
      filed.key.get(holderKey ?? ""),
      filed.grantee.get(holder),
      filed.principal.get(sub),
      filed.issuer.get(iss),
    ];
    if (!lists.some(Boolean)) return undefined;
    const named = lists
      .flatMap((list) => list ?? [])
      .filter(({ key = signer, grantee = holder, principal = sub, issuer = iss }) => {
        return (key === signer || key === holderKey) && grantee === holder && principal === sub && issuer === iss;
      });
    return named.length > 0 ? named : undefined;
  }

  #shelf(revocation: Revocation): [Map<string, Revocation[]>, string] {
    const member = MEMBERS.find((name) => revocation[name] !== undefined) as Member;
    return [this.#filed[member], revocation[member] as string];
  }

  #add(revocation: Revocation): void {
    const [shelf, value] = this.#shelf(revocation);
    const others = shelf.get(value);
    if (others) others.push(revocation);
    else shelf.set(value, [revocation]);
    this.#byId.set(revocation.id, revocation);
  }

  #remove(id: string): void {
    const revocation = this.#byId.get(id);
    if (!revocation) return;
    const [shelf, value] = this.#shelf(revocation);
    const others = shelf.get(value)?.filter((other) => other !== revocation) ?? [];
    if (others.length > 0) shelf.set(value, others);
    else shelf.delete(value);
    this.#byId.delete(id);
  }
}
