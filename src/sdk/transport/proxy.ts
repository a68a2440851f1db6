import type { Socket } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { Client, type buildConnector } from "undici";
import { isLoopback } from "../../core/base/download.js";

/** A fault never quotes the URL, which may have a password. */
export function readProxyUrl(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw new TypeError("a proxy must be given as an http or https URL");
  return url;
}

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` name for a URL. A proxy's loopback is not ours. */
export function environmentProxyFor(url: URL): URL | undefined {
  const proxy = isLoopback(url) || url.hostname.endsWith(".localhost") ? "" : getProxyForUrl(url.href);
  return proxy === "" ? undefined : readProxyUrl(proxy);
}

/** A tunnel to `host:port`. It is used for plain HTTP too, so that one connection is one far end. */
export async function openTunnel(proxy: URL, authority: string, connect: buildConnector.BuildOptions): Promise<Socket> {
  const credentials = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { host: authority, ...(proxy.username && { "proxy-authorization": `Basic ${credentials}` }) };
  const client = new Client(proxy.origin, { connect, headersTimeout: connect.timeout });
  try {
    const { statusCode, socket } = await client.connect({ path: authority, headers });
    if (statusCode === 200) return socket as Socket;
    socket.on("error", () => undefined).destroy();
    throw new Error(`it answered HTTP ${statusCode}`);
  } catch (error) {
    throw new Error(`the proxy at ${proxy.origin} gave no tunnel to ${authority}`, { cause: error });
  } finally {
    await client.destroy();
  }
}
