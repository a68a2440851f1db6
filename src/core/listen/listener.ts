import { once } from "node:events";
import { createServer, IncomingMessage, ServerResponse, type Server, type ServerOptions } from "node:http";
import { createServer as createSecureServer, type Server as SecureServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { createSecureContext } from "node:tls";
import type { Express } from "express";
import { InputError, messageOf, withSubject } from "../base/errors.js";
import { fileStamp, readText } from "../base/files.js";
import type { Logger } from "../runtime/logger.js";
import { parseListen, urlOf } from "./address.js";
import type { ListenConfig } from "./config.js";
import { cutIfFlooded } from "./connections.js";

const DRAIN_MS = 8000;
const CERTIFICATE_POLL_MS = 1000;

type Tls = NonNullable<ListenConfig["tls"]>;

export interface App {
  express: Express;
  handle(request: IncomingMessage, response: ServerResponse): void;
  accept?: (socket: Socket) => void;
  /** For a proxy's CONNECT. */
  connect?: (request: IncomingMessage, socket: Socket, head: Buffer) => void;
  /** How long a whole request may take to arrive, or 0 for ever. 15 seconds unless given. */
  requestTimeoutMs?: number;
}

export interface Listener {
  url: string;
  /** Stops accepting, and resolves when the requests in flight have been answered. */
  close(): Promise<void>;
}

/** Express sets the prototype of each request and response, which halves throughput unless they have it already. */
function messageClasses(app: Express): Pick<ServerOptions, "IncomingMessage" | "ServerResponse"> {
  class Request extends IncomingMessage {}
  class Response extends ServerResponse {}
  Object.setPrototypeOf(Request.prototype, app.request);
  Object.setPrototypeOf(Response.prototype, app.response);
  Object.assign(app, { request: Request.prototype, response: Response.prototype });
  return { IncomingMessage: Request, ServerResponse: Response as typeof ServerResponse };
}

export async function listen(
  app: App,
  { listen: address, tls }: ListenConfig,
  logger: Logger,
  setting = "listen",
): Promise<Listener> {
  // A client's pool should drop an idle connection before the server does, or a request can meet a closing socket.
  const options = {
    ...messageClasses(app.express),
    requestTimeout: app.requestTimeoutMs ?? 15_000,
    headersTimeout: 10_000,
    connectionsCheckingInterval: 5000,
    keepAliveTimeout: 75_000,
    // Node would keep the first of two Authorization or Host headers, where a proxy in front may have gone by the last.
    joinDuplicateHeaders: true,
  };
  let closing = false;
  const handle = (request: IncomingMessage, response: ServerResponse): void => {
    if (cutIfFlooded(request.socket, response)) return;
    if (closing) response.setHeader("connection", "close");
    app.handle(request, response);
  };
  const server: Server = tls
    ? createSecureServer({ ...options, ...readTls(tls) }, handle)
    : createServer(options, handle);
  if (app.accept) server.on("connection", app.accept);
  if (app.connect) server.on("connect", app.connect);
  const reloading = tls && reloadCertificate(server as SecureServer, tls, logger);
  const { host, port } = parseListen(address);
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
  } catch (error) {
    throw new InputError(`cannot listen on ${address}: ${messageOf(error)}; stop what uses it, or change ${setting}`);
  }
  return {
    url: urlOf({ host, port: (server.address() as AddressInfo).port }, tls !== undefined),
    async close() {
      closing = true;
      const deadline = Date.now() + DRAIN_MS;
      const sweeping = setInterval(() => {
        if (Date.now() < deadline) server.closeIdleConnections();
        else server.closeAllConnections();
      }, 50);
      await once(server.close(), "close");
      clearInterval(sweeping);
      clearInterval(reloading);
    },
  };
}

function readTls({ cert_file: certificate, key_file: key }: Tls): { cert: string; key: string } {
  const pair = { cert: readText(certificate), key: readText(key) };
  withSubject("tls: the certificate and key cannot be used", () => createSecureContext(pair));
  return pair;
}

function reloadCertificate(server: SecureServer, tls: Tls, logger: Logger): NodeJS.Timeout {
  const stampOf = (): string => fileStamp(tls.cert_file) + fileStamp(tls.key_file);
  let stamp = stampOf();
  return setInterval(() => {
    const latest = stampOf();
    if (latest === stamp) return;
    stamp = latest;
    try {
      server.setSecureContext(readTls(tls));
      logger.info("the TLS certificate is reloaded");
    } catch (error) {
      logger.warn({ cause: messageOf(error) }, "the new TLS certificate is rejected; the last good one stays");
    }
  }, CERTIFICATE_POLL_MS).unref();
}
