import { X509Certificate } from "node:crypto";
import { lookup as lookUpInDns } from "node:dns";
import type { LookupFunction, Socket } from "node:net";
import { createSecureContext, type DetailedPeerCertificate, type TLSSocket } from "node:tls";
import { promisify } from "node:util";
import { buildConnector, Client } from "undici";
import { withSubject } from "../../core/base/errors.js";
import { ATTESTATION_HEADER, MAX_CERTIFICATES } from "../../core/card/protocol.js";
import { withRoots } from "../client/connection.js";
import { leanFetch } from "./lean-fetch.js";
import { environmentProxyFor, openTunnel, readProxyUrl } from "./proxy.js";

const TIMEOUT_MS = 10_000;

export type Dialer = (url: URL) => Promise<PinnedConnection>;

/** RFC 6761 makes every name under .localhost loopback. Browsers and curl know that, and not every resolver does. */
export const lookup: LookupFunction = (hostname, options, callback) => {
  lookUpInDns(hostname.endsWith(".localhost") ? "localhost" : hostname, options, callback);
};

export interface DialerOptions {
  /** PEM certificates to trust besides Node's own roots, when fetching cards and talking to local agents. */
  ca?: string | string[];
  /** A PEM certificate and its key, for an agent that asks its clients for one. */
  cert?: string;
  key?: string;
  /** The URL of an HTTP proxy for every connection, or false for none. Without it, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` are read. */
  proxy?: string | false;
}

/**
 * Opens connections. A certificate that Node does not trust is let through, since the service decides whose it is; `trusted`
 * has Node's own view. Sessions are not resumed, because a resumed one shows no certificates.
 */
export function createDialer({ ca, cert, key, proxy }: DialerOptions = {}): Dialer {
  if ((cert === undefined) !== (key === undefined)) throw new TypeError("cert and key must be given together");
  const givenProxy = typeof proxy === "string" ? readProxyUrl(proxy) : proxy;
  const secureContext = withSubject("ca, cert and key", () => createSecureContext({ ca: withRoots(ca), cert, key }));
  const common = { secureContext, lookup, allowH2: false, timeout: TIMEOUT_MS };
  const connect = promisify(
    buildConnector({ ...common, rejectUnauthorized: false, maxCachedSessions: 0 }) as (
      options: buildConnector.Options,
      callback: (error: Error | null, socket: Socket) => void,
    ) => void,
  );
  return async (url) => {
    const { origin, protocol, host, hostname } = url;
    if (!/^https?:$/.test(protocol)) throw new Error(`${protocol} is not http or https`);
    const isSecure = protocol === "https:";
    const port = url.port || (isSecure ? "443" : "80");
    const through = givenProxy ?? environmentProxyFor(url);
    const httpSocket = through ? await openTunnel(through, `${hostname}:${port}`, common) : undefined;
    if (httpSocket && !isSecure) return new PinnedConnection(origin, httpSocket);
    const bare = hostname.replace(/^\[|\]$/g, "");
    return new PinnedConnection(origin, await connect({ protocol, host, hostname: bare, port, httpSocket }));
  };
}

/** One connection to an agent, which is never replaced by another: what is judged of it holds for all that is sent on it. */
export class PinnedConnection {
  /** PEM, leaf first. Empty without TLS. */
  readonly certificates: string[];
  /** Node's own check of the certificate and the host passed, or there is no TLS to check. */
  readonly trusted: boolean;
  readonly fetch: typeof fetch;
  readonly #client: Client;

  constructor(
    origin: string,
    private readonly socket: Socket,
  ) {
    // A tunnel through an https proxy is a TLS socket too, with the proxy's certificate.
    const secure = origin.startsWith("https:") ? (socket as TLSSocket) : undefined;
    this.certificates = secure ? certificatesOf(secure) : [];
    this.trusted = secure?.authorized ?? true;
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
    this.fetch = leanFetch(this.#client);
  }

  get open(): boolean {
    return !this.socket.destroyed && this.socket.writable;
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
