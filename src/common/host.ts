/**
 * The host of a URL in the one spelling that grants use: lower case, punycode, no trailing dot, addresses in standard
 * form. Undefined if it has an empty label or a `*`.
 */
export function hostOf(url: URL): string | undefined {
  const host = url.hostname.replace(/\.$/, "");
  return /^$|^\.|\.\.|\.$|\*/.test(host) ? undefined : host;
}

/** The same for a bare host. Undefined if `text` holds anything more, such as a port or a path. */
function normalHost(text: string): string | undefined {
  const url = /^(\[[^\]]*\]|[^\s/\\?#@:]+)$/.test(text) ? URL.parse(`https://${text}`) : null;
  return url ? hostOf(url) : undefined;
}

/** The same for a host, `*.suffix` or `*`. A suffix must be a name, so that no pattern matches an address. */
export function normalHostPattern(text: string): string | undefined {
  if (text === "*") return text;
  return text.startsWith("*.") ? normalHost(`x${text.slice(1)}`)?.replace("x", "*") : normalHost(text);
}
