import { isIP } from "node:net";
import { InputError, quote } from "../base/errors.js";
import { normalHostPattern } from "./host.js";

export interface Zone {
  hosts: string[];
  cidrs: string[];
}

/** A member is a host, a `*.suffix`, an address or a CIDR block. */
export function parseZone(members: readonly string[]): Zone {
  const zone: Zone = { hosts: [], cidrs: [] };
  for (const member of members) {
    const [address = "", bits, extra] = member.replace(/[[\]]/g, "").split("/");
    const width = { 4: 32, 6: 128 }[isIP(address)];
    const host = normalHostPattern(width === 128 ? `[${address}]` : address);
    const validBits = bits === undefined || (width !== undefined && /^\d+$/.test(bits) && Number(bits) <= width);
    if (host === undefined || !validBits || extra !== undefined)
      throw new InputError(`${quote(member)} is not a host, a *.suffix, an address or a CIDR block`);
    if (bits === undefined) zone.hosts.push(host);
    else zone.cidrs.push(`${host.replace(/[[\]]/g, "")}/${Number(bits)}`);
  }
  return zone;
}

export function parseZones(zones: Record<string, readonly string[]>): Record<string, Zone> {
  return Object.fromEntries(Object.entries(zones).map(([name, members]) => [name, parseZone(members)]));
}
