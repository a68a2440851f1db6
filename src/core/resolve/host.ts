import { InputError } from "../base/errors.js";
import { hostOf } from "../grant/host.js";

const START = /^(?:([a-z][a-z0-9+.-]*):\/\/)?([^/?#]*)/i;

/** A resource with no scheme is read with `https://` before it. */
export function toUrl(resource: string): URL | null {
  return URL.parse(START.exec(resource)?.[1] === undefined ? `https://${resource}` : resource);
}

/** The host and port that a tool would connect to. What URL parsers disagree on is refused. No DNS query is made. */
export function resolveHost(resource: string, zones: ReadonlySet<string>): { host: string; port: number } {
  if (/[\\\p{Cc}]|^\s|\s$/u.test(resource))
    throw new InputError("it has a backslash, a control character or surrounding space");
  const [, scheme, authority = ""] = START.exec(resource) ?? [];
  if (scheme !== undefined && !/^(http|ws)s?$/i.test(scheme))
    throw new InputError("its scheme is not http, https, ws or wss");
  if (authority.includes("@")) throw new InputError("it has credentials; pass them some other way");
  const url = authority === "" || (scheme === undefined && authority.endsWith(":")) ? null : toUrl(resource);
  const host = url && hostOf(url);
  if (!host)
    throw new InputError(
      "it is not a URL or host[:port] whose host has only letters, digits, - and _ between its dots",
    );
  if (zones.has(host)) throw new InputError("its host is spelt like a zone; give the host's full name");
  return { host, port: Number(url.port || (["https:", "wss:"].includes(url.protocol) ? 443 : 80)) };
}
