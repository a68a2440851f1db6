import { InputError, quote } from "../base/errors.js";

export const DEFAULT_LISTEN = "127.0.0.1:8181";

export interface Address {
  host: string;
  port: number;
}

export function parseListen(listen: string): Address {
  const [, ipv6, name, port] = /^(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})$/.exec(listen) ?? [];
  const host = ipv6 ?? name;
  if (host === undefined || Number(port) > 65535)
    throw new InputError(`${quote(listen)} is not host:port, such as 127.0.0.1:8181 or [::1]:8181`);
  return { host, port: Number(port) };
}

const LOOPBACK_OF_WILDCARD = new Map([
  ["0.0.0.0", "127.0.0.1"],
  ["::", "::1"],
]);

export function urlOf({ host, port }: Address, secure: boolean): string {
  const reachable = LOOPBACK_OF_WILDCARD.get(host) ?? host;
  return `${secure ? "https" : "http"}://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}
