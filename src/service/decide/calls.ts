import { callerName } from "../../core/api/caller.js";
import type { CallDecision, CallRequest, Reason } from "../../core/api/types.js";
import { InputError } from "../../core/base/errors.js";
import { now } from "../../core/base/time.js";
import { checkCallProof, type ValidProof } from "../../core/chain/proof.js";
import type { RevocableChain } from "../../core/facts/revocable.js";
import type { StatusFact } from "../../core/facts/schemas.js";
import { admissionId, callerId } from "../state/admissions.js";
import type { ClientConfig } from "../trust/clients.js";
import type { Configured } from "./configured.js";
import type { Service } from "./service.js";

/** A call that is made for no principal reaches the tasks of this many, most recent first. */
const MAX_PRINCIPALS = 1000;

const denial = (reasons: Reason[]): CallDecision => ({ allow: false, reasons, principals: [], unassigned: false });
const unproven = (message: string): CallDecision =>
  denial([{ code: "holder_binding_failed", gate: "holder", message }]);

/** Says whose tasks a call with no chain may touch: those whose last chain from this caller has not been revoked. */
export async function checkCall(service: Service, client: ClientConfig, request: CallRequest): Promise<CallDecision> {
  const { audience } = request;
  if (!service.configured.policy.actsFor(client.id, audience))
    throw new InputError("audience must be an agent that this client acts for", 403);
  service.log.requireWritable();
  const proof = request.proof && (await checkCallProof(request.proof, now()));
  const verified = proof && "use" in proof ? proof : undefined;
  const caller = callerName(verified?.key, proof ? undefined : request.user);

  let decision: CallDecision;
  if (proof && "problem" in proof) decision = unproven(`The proof is refused: ${proof.problem}`);
  else if (caller === undefined) decision = unproven("The call needs its sender's proof in the Hopgate-Proof header");
  else decision = await judgeCall(service, request, caller, verified);
  if (!decision.allow) {
    const codes = [...new Set(decision.reasons.map(({ code }) => code))];
    service.log.record({
      type: "call_refused",
      client: client.id,
      audience: audience.slice(0, 2048),
      caller: caller?.slice(0, 2048),
      codes,
    });
  }
  return decision;
}

async function judgeCall(
  service: Service,
  { audience, principal, user }: CallRequest,
  caller: string,
  proof: ValidProof | undefined,
): Promise<CallDecision> {
  const { configured, store, ledger } = service;
  const latest = await store.admissionsOf(callerId(audience, caller), principal === undefined ? MAX_PRINCIPALS : 1);
  const named = principal === undefined ? latest : [await store.admission(admissionId(audience, caller, principal))];
  const read = (bodies: (string | undefined)[]): Promise<LastChain[]> =>
    Promise.all(bodies.filter((body) => body !== undefined).map((body) => readLastChain(configured, body)));
  const asked = await read(named);
  const newest = await read(latest.slice(0, 1));
  const itself = { chain: callerAsChain(proof?.key, principal ?? user) };

  return ledger.settle({ proof: proof?.use, charges: [], debits: false }, ({ revocations, replayed }) => {
    if (replayed) return unproven("The proof has been used before; make a new one for each call");
    const reasonsOf = ({ chain, statuses }: LastChain): Reason[] =>
      configured.policy.judgeFreshness({ revocations: revocations.matching(chain), statuses });
    const verdicts = asked.map((last) => ({
      principal: last.chain.tokens[0]?.sub as string,
      reasons: reasonsOf(last),
    }));
    const principals = verdicts.filter(({ reasons }) => reasons.length === 0).map((verdict) => verdict.principal);
    // Nothing is known of the chains behind unassigned tasks, so they go by the caller's key and its newest chain.
    const againstCaller = [itself, ...newest].flatMap(reasonsOf);
    const refusal = verdicts[0]?.reasons ?? againstCaller;
    if (principals.length === 0 && refusal.length > 0) return denial(refusal);
    return { allow: true, reasons: [], principals, unassigned: againstCaller.length === 0 };
  });
}

interface LastChain {
  chain: RevocableChain;
  statuses?: StatusFact[];
}

async function readLastChain({ issuers, statuses }: Configured, body: string): Promise<LastChain> {
  const chain = JSON.parse(body) as RevocableChain;
  // An issuer need not keep an expired token on its list.
  const tokens = chain.tokens.map(({ status, exp }) => (now() < exp ? { status } : {}));
  if (tokens.every(({ status }) => status === undefined)) return { chain };
  const issuer = issuers.get(chain.tokens[0]?.iss ?? "");
  return {
    chain,
    statuses: issuer
      ? await statuses.check({ tokens, issuer })
      : [{ hop: 0, problem: "its issuer is no longer trusted" }],
  };
}

/** A stand-in that only a revocation of this key or this principal names. */
function callerAsChain(key: string | undefined, principal = ""): RevocableChain {
  const token = { iss: "", sub: principal, jti: "", holder: "", holderKey: key, iat: 0, exp: 0, scopes: {} };
  return { profile: "intersect-v1", tokens: [token], signers: [] };
}
