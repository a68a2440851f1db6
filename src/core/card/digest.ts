import type { Card } from "../api/types.js";
import { sha256 } from "../base/encoding.js";
import { jcs } from "../keys/jcs.js";

export function cardDigest(card: Card): string {
  return sha256(jcs({ ...card, signatures: undefined }));
}
