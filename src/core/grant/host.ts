/** The URL parser lets through `$`, `;`, `(` and more, which a shell or a proxy would read as the end of the name. */
export function hasPlainLabels(host: string): boolean {
  return /^(\[[0-9a-f:]+\]|[a-z0-9_.-]+)$/.test(host);
}

/** Lower case, punycode, no trailing dot, addresses in standard form. Undefined if it has an empty label or a `*`. */
function spellingOf(url: URL): string | undefined {
  const host = url.hostname.replace(/\.$/, "");
  return /^$|^\.|\.\.|\.$|\*/.test(host) ? undefined : host;
}

/** The host to connect to, in the one spelling that grants use. Undefined if it is no plain name or address. */
export function hostOf(url: URL): string | undefined {
  const host = spellingOf(url);
  return host !== undefined && hasPlainLabels(host) ? host : undefined;
}

/** The spelling of a bare host. Undefined if `text` holds anything more, such as a port or a path. */
function normalHost(text: string): string | undefined {
  const url = /^(\[[^\]]*\]|[^\s/\\?#@:]+)$/.test(text) ? URL.parse(`https://${text}`) : null;
  return url ? spellingOf(url) : undefined;
}

/** The same for a host, `*.suffix` or `*`. A suffix must be a name, so that no pattern matches an address. */
export function normalHostPattern(text: string): string | undefined {
  if (text === "*") return text;
  return text.startsWith("*.") ? normalHost(`x${text.slice(1)}`)?.replace("x", "*") : normalHost(text);
}
