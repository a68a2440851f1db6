import { X509Certificate } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import type { Card, Jwk } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { isRecord } from "../../core/base/json.js";
import { now } from "../../core/base/time.js";
import {
  ATTESTATION_HEADER,
  ATTESTATION_TYPE,
  CARD_PATH,
  EXTENSION_URI,
  MAX_ATTESTATION_S,
} from "../../core/card/protocol.js";
import { interfacesOf } from "../../core/card/view.js";
import { algorithmOf, kidOf, publicKey, signCompact } from "../../core/keys/signing-key.js";

const REUSE_MS = 60_000;

export type Middleware = (request: IncomingMessage, response: ServerResponse, next: (error?: unknown) => void) => void;

/** Declares the extension, with the agent's name and key. */
export function withExtension(
  card: Card,
  { id, key }: { id: string; key: Jwk },
  scopes: string[] | undefined,
  required: boolean,
): Card {
  const capabilities = isRecord(card.capabilities) ? card.capabilities : {};
  const others = Array.isArray(capabilities.extensions)
    ? (capabilities.extensions as unknown[]).filter(
        (extension) => isRecord(extension) && extension.uri !== EXTENSION_URI,
      )
    : [];
  const extension = {
    uri: EXTENSION_URI,
    required,
    params: { principal: id, keys: [publicKey(key)], ...(scopes && { scopes }) },
  };
  return { ...card, capabilities: { ...capabilities, extensions: [...others, extension] } };
}

/** Serves the card, and puts `Agent-Identity` on every response from one of its interfaces. */
export function identityMiddleware(
  card: Card,
  principal: string,
  key: Jwk,
  certificate: string | undefined,
): Middleware {
  const body = JSON.stringify(card);
  const interfaces = interfacesOf(card)
    .map((url) => new URL(url))
    .sort((a, b) => b.pathname.length - a.pathname.length);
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

  return (request, response, next) => {
    const path = ((request as { originalUrl?: string }).originalUrl ?? request.url ?? "").replace(/\?.*/s, "");
    if (request.method === "GET" && path.endsWith(CARD_PATH)) {
      response.writeHead(200, { "content-type": "application/json", "cache-control": "no-cache" }).end(body);
      return;
    }
    // Only ever one of the card's own URLs: the Host header just chooses among them.
    const matching = interfaces.filter(({ pathname }) =>
      `${path}/`.startsWith(pathname.endsWith("/") ? pathname : `${pathname}/`),
    );
    const url = matching.find(({ host }) => host === request.headers.host) ?? matching[0];
    const leaf = url && leafOf(request);
    if (!url || leaf === undefined) {
      next();
      return;
    }
    attest(url.href, leaf).then((attestation) => {
      response.setHeader(ATTESTATION_HEADER, attestation);
      next();
    }, next);
  };
}
