import { decodeText } from "./encoding.js";

export interface DownloadLimits {
  maxBytes: number;
  timeoutMs: number;
  headers?: Record<string, string>;
}

/** GETs a small document. A redirect is an error, since it would lead to a URL that nobody configured. */
export async function download(url: string, { maxBytes, timeoutMs, headers }: DownloadLimits): Promise<string> {
  return readLimited(
    await fetch(url, { headers, redirect: "error", signal: AbortSignal.timeout(timeoutMs) }),
    maxBytes,
  );
}

export async function readLimited(response: Response, maxBytes: number): Promise<string> {
  if (response.status !== 200) {
    await response.body?.cancel();
    throw new Error(`it answered HTTP ${response.status}`);
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks));
}

export function isLoopback({ hostname }: Pick<URL, "hostname">): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}
