import ipaddr from "ipaddr.js";

const GLOBAL_UNICAST = ipaddr.parseCIDR("2000::/3");

/** Clouds' metadata services that are at an address which looks public. */
const PLATFORM_ADDRESSES = ["168.63.129.16"];

/** Whatever is not plainly on the internet: loopback, link-local, private, shared, reserved, or a translation of IPv4. */
export function isPrivateAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  if (parsed.range() !== "unicast") return true;
  return parsed instanceof ipaddr.IPv6 ? !parsed.match(GLOBAL_UNICAST) : PLATFORM_ADDRESSES.includes(parsed.toString());
}

/** As a grant spells it. An IPv4 address that is mapped into IPv6 is that IPv4 address. */
export function asHost(address: string): string {
  const parsed = ipaddr.process(address.replace(/%.*/s, ""));
  return parsed.kind() === "ipv4" ? parsed.toString() : new URL(`http://[${parsed.toString()}]`).hostname;
}

export const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, "");

/** Whether a connection to it stays on this machine, whose interfaces have the addresses `own`. */
export function isThisMachine(address: string, own: readonly string[]): boolean {
  return (
    ["loopback", "unspecified"].includes(ipaddr.process(address).range()) || own.map(asHost).includes(asHost(address))
  );
}
