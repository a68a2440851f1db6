import { LRUCache } from "lru-cache";
import { messageOf } from "../base/errors.js";
import { isRecord } from "../base/json.js";
import { isType } from "../keys/jws.js";
import { toPresentedKey, type VerifyingKey } from "../keys/verifying-key.js";
import { parseCanonical } from "./canonical-json.js";
import { TokenFault } from "./fault.js";

export type Header = { readonly alg: string } & (
  | { readonly signedBy: "issuer"; readonly kid: string }
  /** `key` is the cause if the header's `jwk` cannot verify anything. */
  | { readonly signedBy: "holder"; readonly key: VerifyingKey | string }
);

/** Every token that one agent signs has the same header. */
const known = new LRUCache<string, Header>({
  maxSize: 4 << 20,
  maxEntrySize: 8192,
  sizeCalculation: (_, segment) => 3 * segment.length + 400,
});

export function parseHeader(segment: string): Header {
  let header = known.get(segment);
  if (!header) {
    header = readHeader(parseCanonical(segment, "header"));
    // A slice would keep the whole token alive.
    known.set(Buffer.from(segment).toString(), header);
  }
  return header;
}

function readHeader({ alg, typ, kid, jwk, crit }: Record<string, unknown>): Header {
  if (typeof alg !== "string" || !isType(typ, "at+jwt") || crit !== undefined)
    throw new TokenFault("malformed", 'its header must have alg, typ "at+jwt" and no crit');
  if (typeof kid === "string" && jwk === undefined) return { alg, signedBy: "issuer", kid };
  if (kid !== undefined || !isRecord(jwk))
    throw new TokenFault(
      "malformed",
      "its header must have either kid (the issuer signed it) or jwk (the parent's holder did)",
    );
  try {
    return { alg, signedBy: "holder", key: toPresentedKey(jwk) };
  } catch (error) {
    return { alg, signedBy: "holder", key: messageOf(error) };
  }
}
