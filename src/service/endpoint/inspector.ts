import type { X509Certificate } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Card, Profile, Target } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { cardDigest } from "../../core/card/digest.js";
import { MAX_CERTIFICATES } from "../../core/card/protocol.js";
import { advertisedScopes, findAmbiguity, viewOf } from "../../core/card/view.js";
import type { CardFact, CertificateFact, TargetFact } from "../../core/facts/schemas.js";
import { hostOf } from "../../core/grant/host.js";
import { openKeySource, type KeyLogger, type KeySource } from "../../core/keys/key-source.js";
import type { VerifyingKey } from "../../core/keys/verifying-key.js";
import { Anchors, type Trust } from "./anchors.js";
import { checkAttestation } from "./attestation.js";
import { checkSignatures } from "./card-signatures.js";
import { matchHost, parseCertificates, uriNamesOf } from "./certificates.js";
import type { EndpointConfig } from "./config.js";
import { requireOpenssl } from "./openssl.js";

type InspectorConfig = EndpointConfig & { clock_tolerance_s: number; endpoint_exceptions: readonly unknown[] };

interface Dated {
  until: number;
}

interface CheckedCard extends Dated {
  fact: CardFact;
  keys: VerifyingKey[];
}

interface CheckedPath extends Trust {
  leaf?: X509Certificate;
}

/** Establishes the facts about a `send`'s target. It connects to nothing that the request names. */
export class EndpointInspector {
  /** Whole targets, cards and certificate paths, by digest. A result that is still being worked out is shared too. */
  readonly #known = new LRUCache<string, { result: Promise<Dated>; until: number }>({ maxSize: 16 << 20 });
  #signerKeys: (readonly VerifyingKey[])[] = [];

  private constructor(
    private readonly signers: { principal: string; keys: KeySource }[],
    private readonly anchors: Anchors,
    private readonly toleranceS: number,
  ) {}

  static async open(config: InspectorConfig, logger: KeyLogger): Promise<EndpointInspector> {
    if (
      [config.card_signers, config.federations, config.tls_ca_files, config.endpoint_exceptions].some(
        (list) => list.length > 0,
      )
    )
      await requireOpenssl();
    const signers = await Promise.all(
      config.card_signers.map(async (signer) => ({
        principal: signer.principal,
        keys: await openKeySource(signer, logger),
      })),
    );
    return new EndpointInspector(signers, new Anchors(config), config.clock_tolerance_s);
  }

  /** Any work counts against the share of `client`. */
  async inspect(target: Target, profile: Profile, client = ""): Promise<TargetFact> {
    if (this.signers.some(({ keys }, index) => keys.current() !== this.#signerKeys[index])) {
      this.#signerKeys = this.signers.map(({ keys }) => keys.current());
      this.#known.clear();
    }
    return (await this.#remember(`target ${profile}`, target, () => this.#inspect(target, profile, client))).fact;
  }

  close(): void {
    for (const { keys } of this.signers) keys.close?.();
  }

  #remember<T extends Dated>(kind: string, subject: object, check: () => Promise<T>): Promise<T> {
    const text = JSON.stringify(subject);
    const key = kind + sha256(text);
    const known = this.#known.get(key);
    if (known && now() < known.until) return known.result as Promise<T>;
    const entry = { result: check(), until: Infinity };
    entry.result.then(
      ({ until }) => {
        entry.until = until;
      },
      () => {
        entry.until = 0;
      },
    );
    this.#known.set(key, entry, { size: 4 * text.length + 1000 });
    return entry.result;
  }

  async #inspect(
    { card = {}, url: given, certificates = [], attestation }: Target,
    profile: Profile,
    client: string,
  ): Promise<Dated & { fact: TargetFact }> {
    const parsed = given === undefined ? null : URL.parse(given);
    const url = parsed?.href ?? given ?? null;
    const host = parsed && hasClearHost(parsed, given ?? "") ? hostOf(parsed) : undefined;
    const [checkedCard, path] = await Promise.all([
      this.#remember(`card ${profile}`, card, () => this.#checkCard(card, profile, client)),
      certificates.length > 0
        ? this.#remember("path", certificates, () => this.#checkPath(certificates, client))
        : undefined,
    ]);
    const connection = { url, leafDigest: path?.leaf && sha256(path.leaf.raw) };
    const attested =
      attestation === undefined
        ? undefined
        : await checkAttestation(attestation, checkedCard.keys, connection, now(), this.toleranceS);
    return {
      fact: {
        url,
        host,
        card: checkedCard.fact,
        certificate: path && certificateFact(path, host),
        attestation: attested?.fact,
      },
      until: Math.min(checkedCard.until, path?.until ?? Infinity, attested?.until ?? Infinity),
    };
  }

  async #checkCard(card: Card, profile: Profile, client: string): Promise<CheckedCard> {
    const { signatures: given = [] } = card;
    const signed = given !== null && !(Array.isArray(given) && given.length === 0);
    const fact: CardFact = {
      digest: cardDigest(card),
      signed,
      advertised: advertisedScopes(card, profile),
      served: viewOf(card),
      signatures: [],
    };
    const ambiguity = findAmbiguity(card);
    // Counted as badly signed, so that an exception for an unsigned card does not let it through.
    if (ambiguity !== undefined)
      return { fact: { ...fact, signed: true, problem: ambiguity }, keys: [], until: Infinity };
    if (!signed) return { fact, keys: [], until: Infinity };
    const signers = this.signers.map(({ principal }, index) => ({ principal, keys: this.#signerKeys[index] ?? [] }));
    const { signatures, keys, problem, until } = await checkSignatures(card, signers, (chain) =>
      this.anchors.trustOf(chain, "signer", client),
    );
    return { fact: { ...fact, signatures, problem }, keys, until };
  }

  async #checkPath(pems: string[], client: string): Promise<CheckedPath> {
    try {
      if (pems.join().split("-----BEGIN").length > MAX_CERTIFICATES + 1)
        throw new InputError(`there are more than ${MAX_CERTIFICATES} certificates`);
      const chain = pems.flatMap(parseCertificates);
      return { ...(await this.anchors.trustOf(chain, "server", client)), leaf: chain[0] };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { problem: error.message, federated: [], until: Infinity };
    }
  }
}

/** URL parsers disagree on where the host ends if there is a backslash, a control character or a user name. */
function hasClearHost({ protocol }: URL, asWritten: string): boolean {
  return /^(http|ws)s?:$/.test(protocol) && !/[\\\p{Cc}]/u.test(asWritten) && !/^[^/]*\/\/[^/?#]*@/.test(asWritten);
}

function certificateFact({ leaf, problem, federated }: CheckedPath, host: string | undefined): CertificateFact {
  return {
    trusted: problem === undefined,
    problem,
    host_match: leaf && host ? matchHost(leaf, host) : "none",
    principals: leaf ? uriNamesOf(leaf) : [],
    federated,
  };
}
