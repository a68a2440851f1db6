import { randomUUID } from "node:crypto";
import type { Jwk, Proof } from "../api/types.js";
import { now } from "../base/time.js";
import { algorithmOf, signCompact } from "./signing-key.js";
import { bareJwk } from "./verifying-key.js";

export const DPOP_WINDOW_S = 60;
export const DPOP_TYPE = "dpop+jwt";

export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, "");

/** RFC 3986, sections 6.2.2 and 6.2.3. The parser does all of it but the percent-encoding. */
function normalUrl(url: string): string | undefined {
  return URL.parse(withoutQuery(url))?.href.replace(/%[0-9a-f]{2}/gi, (escape) => {
    const character = String.fromCharCode(parseInt(escape.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : escape.toUpperCase();
  });
}

/** Whether a proof's `htu` names `url`. The query and the fragment do not count. */
export function isSameUrl(htu: unknown, url: string): boolean {
  const expected = normalUrl(url);
  return typeof htu === "string" && expected !== undefined && normalUrl(htu) === expected;
}

export async function signDpop(key: Jwk, method: string, url: string, claims: object): Promise<Proof> {
  const header = { alg: algorithmOf(key), jwk: bareJwk(key), typ: DPOP_TYPE };
  const payload = { htm: method, htu: withoutQuery(url), iat: Math.floor(now()), jti: randomUUID(), ...claims };
  return { jwt: await signCompact(header, JSON.stringify(payload), key), method, url };
}
