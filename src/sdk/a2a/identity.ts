import { X509Certificate } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import type { Jwk } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { now } from "../../core/base/time.js";
import { ATTESTATION_HEADER, ATTESTATION_TYPE, CARD_PATH, MAX_ATTESTATION_S } from "../../core/card/protocol.js";
import { interfacesOf } from "../../core/card/view.js";
import { withoutQuery } from "../../core/keys/dpop.js";
import { algorithmOf, kidOf, signCompact } from "../../core/keys/signing-key.js";
import type { ServedCards } from "./served-cards.js";
import { isLegacyVersion } from "./versions.js";

const REUSE_MS = 60_000;

export type Middleware = (request: IncomingMessage, response: ServerResponse, next: (error?: unknown) => void) => void;

/** How well an interface has matched each request so far, since agents on one host each mount their own middleware. */
const bestMatches = new WeakMap<ServerResponse, number>();

const asDirectory = (path: string): string => (path.endsWith("/") ? path : `${path}/`);

/** Zero unless a request for `path` may be for this interface. Its whole path beats what a proxy would leave of it. */
function matchOf(path: string, { pathname }: URL): number {
  const whole = asDirectory(pathname);
  const requested = asDirectory(path);
  if (requested.startsWith(whole)) return 1 + whole.length;
  const segments = whole.split("/").slice(1, -1);
  const isStripped = segments.some((_, start) => requested.startsWith(`/${segments.slice(start).join("/")}/`));
  return isStripped || requested === "/" ? 1 : 0;
}

export function sendCard({ current, legacy }: ServedCards, request: IncomingMessage, response: ServerResponse): void {
  const card = isLegacyVersion(request.headers["a2a-version"]) ? (legacy ?? current) : current;
  response
    .writeHead(200, { "content-type": "application/json", "cache-control": "no-cache", vary: "A2A-Version" })
    .end(JSON.stringify(card));
}

/** Serves the card, and puts `Agent-Identity` on every response from one of its interfaces. */
export function identityMiddleware(
  cards: ServedCards,
  principal: string,
  key: Jwk,
  certificate: string | undefined,
): Middleware {
  const interfaces = interfacesOf(cards.current).map((url) => new URL(url));
  const configured = certificate === undefined ? undefined : sha256(new X509Certificate(certificate).raw);
  const leaves = new WeakMap<object, string>();
  const issued = new LRUCache<string, Promise<string>>({ max: 100, ttl: REUSE_MS });

  const leafOf = ({ socket }: IncomingMessage): string | undefined => {
    if (configured !== undefined || !(socket instanceof TLSSocket)) return configured;
    if (!leaves.has(socket)) leaves.set(socket, sha256(socket.getX509Certificate()?.raw ?? ""));
    return leaves.get(socket);
  };
  const attest = (url: string, leaf: string): Promise<string> => {
    let attestation = issued.get(`${leaf} ${url}`);
    if (!attestation) {
      const iat = Math.floor(now());
      const header = { alg: algorithmOf(key), kid: kidOf(key), typ: ATTESTATION_TYPE };
      attestation = signCompact(
        header,
        JSON.stringify({ sub: principal, url, "x5t#S256": leaf, iat, exp: iat + MAX_ATTESTATION_S }),
        key,
      );
      issued.set(`${leaf} ${url}`, attestation);
    }
    return attestation;
  };

  /** The card is where the middleware is mounted, or above one of its interfaces. Elsewhere it is another agent's. */
  const isOwnCard = (path: string, belowMount: string): boolean => {
    if (!path.endsWith(CARD_PATH)) return false;
    const directory = asDirectory(path.slice(0, -CARD_PATH.length));
    return belowMount === CARD_PATH || interfaces.some(({ pathname }) => asDirectory(pathname).startsWith(directory));
  };

  return (request, response, next) => {
    const belowMount = withoutQuery(request.url ?? "");
    const path = withoutQuery((request as { originalUrl?: string }).originalUrl ?? belowMount);
    if (request.method === "GET" && isOwnCard(path, belowMount)) return sendCard(cards, request, response);
    // Only ever one of the card's own URLs: the Host header just chooses among them.
    const match = Math.max(...interfaces.map((url) => matchOf(path, url)));
    if (match <= (bestMatches.get(response) ?? 0)) return next();
    const matching = interfaces.filter((url) => matchOf(path, url) === match);
    const url = matching.find(({ host }) => host === request.headers.host) ?? matching[0];
    const leaf = leafOf(request);
    if (!url || leaf === undefined) return next();
    bestMatches.set(response, match);
    attest(url.href, leaf).then((attestation) => {
      response.setHeader(ATTESTATION_HEADER, attestation);
      next();
    }, next);
  };
}
