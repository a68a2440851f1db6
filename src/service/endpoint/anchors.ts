import { X509Certificate } from "node:crypto";
import { rootCertificates } from "node:tls";
import { now } from "../../core/base/time.js";
import { readCertificates } from "./certificates.js";
import type { EndpointConfig } from "./config.js";
import { findPathFault, type Purpose } from "./openssl.js";

const TRUSTED_FOR_S = 600;
const UNTRUSTED_FOR_S = 10;

export interface Trust {
  /** Undefined if the chain has a valid path to some anchor. */
  problem: string | undefined;
  /** The principals of the federations that it has a valid path to. */
  federated: string[];
  /** When this may stop being true: no later than any certificate on the way starts or ends. */
  until: number;
}

/** The certificate authorities of the configuration. A card's signer may chain only to a federation. */
export class Anchors {
  readonly #federations: { anchors: X509Certificate[]; principals: string[] }[];
  readonly #configuredRoots: X509Certificate[];
  #webRoots: X509Certificate[] | undefined;

  constructor({ federations, tls_ca_files: files }: EndpointConfig) {
    this.#federations = federations.map(({ ca_file: file, principals }) => ({
      anchors: readCertificates(file),
      principals,
    }));
    this.#configuredRoots = files.flatMap(readCertificates);
  }

  async trustOf(chain: readonly X509Certificate[], purpose: Purpose, client: string): Promise<Trust> {
    const startedAt = now();
    const involved = [...chain];
    let problem: string | undefined;
    const chainsTo = async (anchors: X509Certificate[]): Promise<boolean> => {
      const issuers = anchors.filter((anchor) =>
        chain.some(
          (certificate) =>
            certificate.issuer === anchor.subject ||
            certificate.checkIssued(anchor) ||
            certificate.raw.equals(anchor.raw),
        ),
      );
      if (issuers.length === 0) return false;
      // A CA file may hold an intermediate with its root; web roots are too many to pass along.
      const given = anchors.length <= 32 ? anchors : issuers;
      involved.push(...given);
      const fault = await findPathFault(chain, given, purpose, client);
      problem ??= fault;
      return fault === undefined;
    };

    const reached = await Promise.all(this.#federations.map(({ anchors }) => chainsTo(anchors)));
    const federated = this.#federations.flatMap(({ principals }, index) => (reached[index] ? principals : []));
    const trusted = reached.includes(true) || (purpose === "server" && (await chainsTo(this.#web())));
    const edges = involved
      .flatMap(({ validFrom, validTo }) => [Date.parse(validFrom) / 1000, Date.parse(validTo) / 1000])
      .filter((edge) => edge + 1 > startedAt);
    const unknown = `it is not issued under ${purpose === "server" ? "federations, tls_ca_files or Node's roots" : "any of federations"}; add its CA, or send its intermediates`;
    return {
      problem: trusted ? undefined : (problem ?? unknown),
      federated,
      until: Math.min(startedAt + (trusted ? TRUSTED_FOR_S : UNTRUSTED_FOR_S), ...edges),
    };
  }

  #web(): X509Certificate[] {
    this.#webRoots ??= [...this.#configuredRoots, ...rootCertificates.map((pem) => new X509Certificate(pem))];
    return this.#webRoots;
  }
}
