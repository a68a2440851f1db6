import type { LookupAddress } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { networkInterfaces } from "node:os";
import { messageOf, Unavailable } from "../../core/base/errors.js";
import { refusalOf } from "../../sdk/client/errors.js";
import { lookup } from "../../sdk/transport/pinned-connection.js";
import { asHost, isThisMachine, withoutBrackets } from "./addresses.js";

/** Where a connection may go. The name is not looked up again, so it cannot lead elsewhere by then. */
export interface Destination {
  url: URL;
  port: number;
  addresses: string[];
}

export const portOf = ({ port, protocol }: URL): number => Number(port || (protocol === "https:" ? 443 : 80));

/** For `net.connect`, which then tries each address in turn. */
export function pinnedLookup({ addresses }: Destination): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_name, _options, callback) => process.nextTick(callback, null, all);
}

function addressesOf({ hostname }: URL): Promise<string[]> {
  const host = withoutBrackets(hostname);
  if (isIP(host)) return Promise.resolve([host]);
  return new Promise((resolve, reject) => {
    lookup(host, { all: true }, (error, found) => {
      if (error) reject(new Unavailable(`${host} cannot be looked up: ${messageOf(error)}`));
      else resolve((found as LookupAddress[]).map(({ address }) => address));
    });
  });
}

/** Finds where a URL leads, and keeps the agent from the service, from itself and from the sidecar's own ports. */
export class Destinations {
  readonly #reserved: URL[] = [];

  reserve(url: string): void {
    this.#reserved.push(new URL(url));
  }

  async find(url: URL): Promise<Destination> {
    const destination = { url, port: portOf(url), addresses: await addressesOf(url) };
    for (const reserved of this.#reserved.filter((one) => portOf(one) === destination.port)) {
      if (await isSamePlace(destination, reserved)) {
        const message = `${url.host} is hopgate's own or the agent's, and is never reached through the proxy`;
        throw refusalOf(undefined, [{ code: "scope_not_granted", gate: "scope", message }]);
      }
    }
    return destination;
  }
}

/** A server on this machine may listen on every address of it. */
async function isSamePlace({ addresses }: Destination, reserved: URL): Promise<boolean> {
  const own = Object.values(networkInterfaces()).flatMap((listed = []) => listed.map(({ address }) => address));
  const isHere = (address: string): boolean => isThisMachine(address, own);
  const theirs = await addressesOf(reserved);
  return addresses.some(
    (address) => theirs.map(asHost).includes(asHost(address)) || (isHere(address) && theirs.some(isHere)),
  );
}
