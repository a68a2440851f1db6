// Mints chains from the format alone. It shares no code with the product, so a fault there cannot hide here.
import {
  createHash,
  createHmac,
  createPrivateKey,
  generateKeyPairSync,
  randomBytes,
  randomUUID,
  sign,
} from "node:crypto";
import jcs from "canonicalize";

export { jcs };
export const now = () => Math.floor(Date.now() / 1000);
export const b64 = (content) => Buffer.from(content).toString("base64url");
export const sha256 = (content) => createHash("sha256").update(content).digest("base64url");
const idOf = (token) => sha256(token.slice(0, token.lastIndexOf(".")));

const PAIRS = {
  Ed25519: ["ed25519", {}],
  ES256: ["ec", { namedCurve: "P-256" }],
  RS256: ["rsa", { modulusLength: 2048 }],
};
// Node can deadlock if it collects garbage while it exports a KeyObject that generateKeyPairSync made.
const AS_JWK = { publicKeyEncoding: { format: "jwk" }, privateKeyEncoding: { format: "jwk" } };

export function newKey(alg = "Ed25519") {
  const secret = alg === "HS256" ? randomBytes(32) : undefined;
  const { privateKey: privateJwk, publicKey: jwk } = secret
    ? { publicKey: { kty: "oct", k: b64(secret) } }
    : generateKeyPairSync(PAIRS[alg][0], { ...PAIRS[alg][1], ...AS_JWK });
  const jkt = sha256(jcs(jwk));
  const privateKey = privateJwk && createPrivateKey({ key: privateJwk, format: "jwk" });
  return { alg, secret, privateKey, jwk, jkt, jwks: { keys: [{ ...jwk, kid: jkt }] }, privateJwk };
}

/** `payload` is an object, or the exact text to sign. */
export function signJws(header, payload, { alg, secret, privateKey }) {
  const input = `${b64(jcs({ alg, ...header }))}.${b64(typeof payload === "string" ? payload : jcs(payload))}`;
  const signature = secret
    ? createHmac("sha256", secret).update(input).digest()
    : sign(alg === "Ed25519" ? null : "sha256", Buffer.from(input), { key: privateKey, dsaEncoding: "ieee-p1363" });
  return `${input}.${b64(signature)}`;
}

export const newAgent = (alg) => ({ id: `spiffe://acme.example/agent-${randomUUID().slice(0, 8)}`, key: newKey(alg) });
export const newIssuer = (id = "https://issuer.acme.example", alg) => ({ id, key: newKey(alg) });

export class Chain {
  constructor(issuer, hops = []) {
    Object.assign(this, {
      issuer,
      hops,
      tokens: hops.map(({ token }) => token),
      holder: hops.at(-1)?.to,
      sender: hops.at(-2)?.to ?? issuer,
    });
  }

  /** Adds a token. `claims`, `header`, `signer` and `serialize` bend it; `byIssuer` has the issuer sign a child. */
  grant(
    scopes,
    { to = newAgent(), constraints = [], card = {}, claims, header, signer, byIssuer, serialize = jcs } = {},
  ) {
    const parent = this.hops.at(-1);
    const from = parent && !byIssuer ? parent.to : this.issuer;
    const entry = {
      card_digest: sha256(jcs({ ...card, signatures: undefined })),
      grant: { type: "agent_delegation", scopes, constraints },
    };
    const payload = {
      iss: from.id,
      sub: parent?.payload.sub ?? "acct:finance@acme.example",
      client_id: to.id,
      aud: to.id,
      iat: now(),
      exp: parent?.payload.exp ?? now() + 3600,
      jti: randomUUID(),
      cnf: { jkt: to.key.jkt },
      del_depth: this.hops.length,
      del_max_depth: parent ? undefined : 16,
      par_hash: parent && idOf(parent.token),
      authorization_details: [entry.grant],
      res_alg: "intersect-v1",
      card_digest: entry.card_digest,
      res_hash: sha256(jcs({ alg: "intersect-v1", hops: [...this.hops.map((hop) => hop.entry), entry] })),
      ...claims,
    };
    const key = signer ?? from.key;
    const token = signJws(
      { typ: "at+jwt", ...(from === this.issuer ? { kid: from.key.jkt } : { jwk: key.jwk }), ...header },
      serialize(payload),
      key,
    );
    return new Chain(this.issuer, [...this.hops, { to, token, payload, entry }]);
  }

  proof(key, claims, header) {
    const [method, url] = ["POST", "https://receiver.example/a2a"];
    const payload = {
      htm: method,
      htu: url,
      iat: now(),
      jti: randomUUID(),
      ath: sha256(this.tokens.at(-1)),
      ...claims,
    };
    return { jwt: signJws({ typ: "dpop+jwt", jwk: key.jwk, ...header }, payload, key), method, url };
  }

  request(phase, actions, { context, id, ...rest } = {}) {
    return { phase, chain: this.tokens, audience: this.holder.id, task: { id, context, actions }, ...rest };
  }

  act(scope = "crm.read", { args, resource, ...rest } = {}) {
    return this.request("act", [{ scope, args, resource }], rest);
  }
}
