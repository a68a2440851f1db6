import { X509Certificate } from "node:crypto";
import { lookup as lookUpInDns } from "node:dns";
import type { LookupFunction, Socket } from "node:net";
import { TLSSocket, type DetailedPeerCertificate } from "node:tls";
import { promisify } from "node:util";
import { buildConnector, Client, fetch, type RequestInit as UndiciInit } from "undici";
import { ATTESTATION_HEADER, MAX_CERTIFICATES } from "../../core/card/protocol.js";

const TIMEOUT_MS = 10_000;

export type Dialer = (url: URL) => Promise<PinnedConnection>;

/** RFC 6761 makes every name under .localhost loopback. Browsers and curl know that, and not every resolver does. */
export const lookup: LookupFunction = (hostname, options, callback) => {
  lookUpInDns(hostname.endsWith(".localhost") ? "localhost" : hostname, options, callback);
};

/**
 * Opens connections. A certificate that Node does not trust is let through, since the service decides whose it is; `trusted`
 * has Node's own view. Sessions are not resumed, because a resumed one shows no certificates.
 */
export function createDialer(ca: string[] | undefined): Dialer {
  const connect = promisify(
    buildConnector({
      ca,
      lookup,
      rejectUnauthorized: false,
      maxCachedSessions: 0,
      allowH2: false,
      timeout: TIMEOUT_MS,
    }) as (options: buildConnector.Options, callback: (error: Error | null, socket: Socket) => void) => void,
  );
  return async ({ origin, protocol, host, hostname, port }) => {
    if (!/^https?:$/.test(protocol)) throw new Error(`${protocol} is not http or https`);
    return new PinnedConnection(
      origin,
      await connect({ protocol, host, hostname: hostname.replace(/^\[|\]$/g, ""), port }),
    );
  };
}

/** One connection to an agent, which is never replaced by another: what is judged of it holds for all that is sent on it. */
export class PinnedConnection {
  /** PEM, leaf first. Empty without TLS. */
  readonly certificates: string[];
  /** Node's own check of the certificate and the host passed, or there is no TLS to check. */
  readonly trusted: boolean;
  readonly #client: Client;

  constructor(
    origin: string,
    private readonly socket: Socket,
  ) {
    this.certificates = socket instanceof TLSSocket ? certificatesOf(socket) : [];
    this.trusted = !(socket instanceof TLSSocket) || socket.authorized;
    socket.on("error", () => undefined);
    let handedOver = false;
    // A task may run, or a stream stay quiet, for as long as it likes.
    this.#client = new Client(origin, {
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (_, callback) => {
        const usable = !handedOver && this.open;
        handedOver = true;
        queueMicrotask(() => {
          if (usable) callback(null, socket);
          else callback(new Error("the connection that was judged has closed"), null);
        });
      },
    });
  }

  get open(): boolean {
    return !this.socket.destroyed && this.socket.writable;
  }

  /** A redirect is an error: following it would carry the task and its chain somewhere that nobody judged. */
  async fetch(url: string | URL, init?: RequestInit): Promise<Response> {
    return (await fetch(url, {
      ...(init as UndiciInit),
      dispatcher: this.#client,
      redirect: "error",
    })) as unknown as Response;
  }

  /** Asks the endpoint for its `Agent-Identity` with a request that holds nothing. */
  async attestation({ pathname, search }: URL): Promise<string | undefined> {
    const { headers, body } = await this.#client.request({
      method: "OPTIONS",
      path: pathname + search,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await body.dump();
    const header = headers[ATTESTATION_HEADER];
    return typeof header === "string" ? header : undefined;
  }

  close(): void {
    this.socket.destroy();
  }
}

function certificatesOf(socket: TLSSocket): string[] {
  const chain = new Set<DetailedPeerCertificate>();
  let certificate = socket.getPeerCertificate(true) as Partial<DetailedPeerCertificate> | undefined;
  // A root is its own issuer.
  while (certificate?.raw && chain.size < MAX_CERTIFICATES && !chain.has(certificate as DetailedPeerCertificate)) {
    chain.add(certificate as DetailedPeerCertificate);
    certificate = certificate.issuerCertificate;
  }
  return [...chain].map(({ raw }) => new X509Certificate(raw).toString());
}
