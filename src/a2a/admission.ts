import type { Message } from "@a2a-js/sdk";
import { STATE_HEADERS_KEY, type ServerCallContext } from "@a2a-js/sdk/server";
import { decodeProtectedHeader } from "jose/decode/protected_header";
import { decodeJwt } from "jose/jwt/decode";
import { LRUCache } from "lru-cache";
import type { DecideRequest, Narrow, Proof, Task } from "../api/types.js";
import { sha256 } from "../common/encoding.js";
import { messageOf } from "../common/errors.js";
import { isRecord, isStringArray } from "../common/json.js";
import { now } from "../common/time.js";
import { EXTENSION_URI } from "../endpoint/card-view.js";
import { DPOP_WINDOW_S, isSameUrl, verifyDpop } from "../keys/dpop.js";
import { ASYMMETRIC_ALGORITHMS, thumbprintOf } from "../keys/verifying-key.js";
import { DecisionUnavailable, refusalOf } from "../sdk/errors.js";
import type { Hopgate } from "../sdk/hopgate.js";
import type { GuardedTask } from "../sdk/task.js";
import { ATTENU_URI, callClaims, PROOF_HEADER } from "./wire.js";

const REMEMBERED_PROOFS = 200_000;

export type Narrowing = Narrow | ((message: Message) => Narrow | undefined | Promise<Narrow | undefined>);

export interface Admitted {
  task: GuardedTask;
  /** Whose tasks this call may touch. */
  owner: string;
  /** Without its chain, which must not reach the task's history. */
  message: Message;
}

export function withoutChains(metadata: Record<string, unknown> | undefined): Record<string, unknown> | undefined {
  return (
    metadata &&
    Object.fromEntries(Object.entries(metadata).filter(([uri]) => uri !== EXTENSION_URI && uri !== ATTENU_URI))
  );
}

const unproven = (message: string): Error =>
  refusalOf("AttestationInvalid", [{ code: "holder_binding_failed", message }]);
const userOf = ({ user }: ServerCallContext): string | undefined =>
  user?.isAuthenticated ? `user:${user.userName}` : undefined;

/** Decides who is calling, and whether their message may come in. A sender is known by its key. */
export class Admission {
  readonly #used = new LRUCache<string, true>({ max: REMEMBERED_PROOFS, ttl: 2 * DPOP_WINDOW_S * 1000 });

  constructor(
    private readonly gate: Hopgate,
    /** The card's interfaces. A proof must be for one of them, whatever the request's Host says. */
    private readonly urls: string[],
    private readonly narrowing: Narrowing | undefined,
  ) {}

  async admitMessage(received: Message | undefined, context: ServerCallContext): Promise<Admitted> {
    const envelope: unknown = received?.metadata?.[EXTENSION_URI] ?? received?.metadata?.[ATTENU_URI];
    // A message with no chain is put to the service too, so that its refusal is in the log.
    const { v = 1, chain = [], task, proof: jwt } = isRecord(envelope) ? envelope : {};
    if (!received || v !== 1 || !isStringArray(chain) || (jwt !== undefined && typeof jwt !== "string")) {
      throw refusalOf("AttestationInvalid", [
        { code: "malformed", message: "The message's chain is not in a form that this agent reads" },
      ]);
    }
    const message = { ...received, metadata: withoutChains(received.metadata) };
    const narrow = typeof this.narrowing === "function" ? await this.narrowing(message) : this.narrowing;
    const request: DecideRequest = {
      phase: "receive",
      chain,
      audience: this.gate.agent.id,
      task: asDeclared(task),
      narrow,
      proof: jwt === undefined ? undefined : this.#proofOf(jwt),
    };
    const { effective } = await this.gate.require(request);
    // The service has verified the proof. A chain that can have none is a bearer credential, so it is its own owner.
    const owner =
      jwt === undefined
        ? (userOf(context) ?? `chain:${sha256(chain.join())}`)
        : `key:${thumbprintOf(decodeProtectedHeader(jwt).jwk)}`;
    return { task: { chain, id: request.task.id, context: request.task.context, narrow, effective }, owner, message };
  }

  /** For a call that has no message, and so no chain: it can reach only what its caller's key has started. */
  async ownerOfCall(method: string, params: object, context: ServerCallContext): Promise<string> {
    const jwt = (context.state.get(STATE_HEADERS_KEY) as Record<string, unknown> | undefined)?.[PROOF_HEADER];
    const user = userOf(context);
    if (typeof jwt !== "string") {
      if (user !== undefined) return user;
      throw unproven("The call needs its sender's proof in the DPoP header");
    }
    const { key, jti, claims } = await verifyDpop(this.#proofOf(jwt), ASYMMETRIC_ALGORITHMS, now()).catch(
      (error: unknown) => {
        throw unproven(`The proof is refused: ${messageOf(error)}`);
      },
    );
    if (Object.entries(callClaims(method, params)).some(([name, value]) => claims[name] !== value))
      throw unproven("The proof is for another call");
    const id = sha256(`${key} ${jti}`);
    if (this.#used.has(id)) throw unproven("The proof has been used before");
    // Forgetting a proof early would let it be replayed.
    if (this.#used.size >= REMEMBERED_PROOFS && !this.#used.purgeStale())
      throw new DecisionUnavailable("Too many calls; try again shortly");
    this.#used.set(id, true);
    return `key:${key}`;
  }

  #proofOf(jwt: string): Proof {
    let htu: unknown;
    try {
      htu = decodeJwt(jwt).htu;
    } catch {
      // Whoever checks the proof says what is wrong with it.
    }
    return { jwt, method: "POST", url: this.urls.find((url) => isSameUrl(htu, url)) ?? this.urls[0] ?? "" };
  }
}

/** The service checks the shape. An action's `resolved` is dropped, since this client may be an enforcer and the sender is not. */
function asDeclared(task: unknown): Task {
  if (!isRecord(task)) return { actions: [] };
  const actions: unknown = Array.isArray(task.actions)
    ? task.actions.map((action: unknown) => (isRecord(action) ? { ...action, resolved: undefined } : action))
    : task.actions;
  return { ...task, actions } as Task;
}
