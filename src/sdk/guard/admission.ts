import { decodeProtectedHeader } from "jose/decode/protected_header";
import { decodeJwt } from "jose/jwt/decode";
import { callerName } from "../../core/api/caller.js";
import { validTraceparent } from "../../core/api/trace.js";
import type { Action, DecideRequest, Narrow, Proof, Task } from "../../core/api/types.js";
import { sha256 } from "../../core/base/encoding.js";
import { isRecord, isStringArray } from "../../core/base/json.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { isSameUrl } from "../../core/keys/dpop.js";
import { thumbprintOf } from "../../core/keys/verifying-key.js";
import type { AgentClient } from "../client/agent-client.js";
import { refusalOf, type Refusal } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import { callClaims, PRINCIPAL_CLAIM } from "./protocol.js";

/** A message as it arrived, in no transport's terms. */
export interface IncomingTask {
  /** What it carries as its chain, unchecked. */
  envelope: unknown;
  /** Who the server's own authentication says the caller is. */
  user: string | undefined;
  /** The `Authorization` header, where a person's token may stand in for a chain. */
  authorization?: unknown;
  traceparent?: unknown;
  narrow: Narrow | undefined;
  /** What its push notification needs to be granted. */
  webhook: Action | undefined;
}

export interface IncomingCall {
  method: string;
  params: object;
  /** The `Hopgate-Proof` and `DPoP` headers. */
  proof: unknown;
  dpop: unknown;
  user: string | undefined;
  authorization?: unknown;
}

export interface AdmittedTask {
  task: GuardedTask;
  /** Whose tasks this message may continue. A new task goes to the first. */
  owners: string[];
}

export interface AdmittedCall {
  /** Whose tasks this call may touch, and whose it may list. */
  owners: string[];
  listed: string[];
}

/** For a proof that the service has verified. */
const keyOf = (jwt: string | undefined): string | undefined => jwt && thumbprintOf(decodeProtectedHeader(jwt).jwk);

/** The principal is hashed, since a store's column for owners may be short. Version 0.1.0 stored tasks under `caller` alone. */
const ownerOf = (caller: string, principal: string): string => `${caller}/${sha256(principal)}`;

function claimsOf(jwt: string): Record<string, unknown> {
  try {
    return decodeJwt(jwt);
  } catch {
    // The service says what is wrong with it.
    return {};
  }
}

/** A `DPoP` header that names no call is the caller's proof for its own access token. */
export function callProofOf({ proof, dpop }: Pick<IncomingCall, "proof" | "dpop">): string | undefined {
  if (typeof proof === "string") return proof;
  return typeof dpop === "string" && "a2a_call" in claimsOf(dpop) ? dpop : undefined;
}

export const unreadableMessage = (): Refusal =>
  refusalOf("AttestationInvalid", [
    { code: "malformed", message: "The message's chain is not in a form that this agent reads" },
  ]);

/** Decides who is calling, and whether they may come in. A task belongs to its sender's key and its chain's principal. */
export class Admission {
  constructor(
    private readonly client: AgentClient,
    /** The card's interfaces. A proof must be for one of them, whatever the request's Host says. */
    private readonly urls: string[],
    private readonly takesLogins = false,
  ) {}

  async admitTask(incoming: IncomingTask): Promise<AdmittedTask> {
    const { narrow, webhook } = incoming;
    const login = incoming.envelope === undefined ? await this.#logIn(incoming.authorization) : undefined;
    const { envelope, user } = login ?? incoming;
    // A message with no chain is put to the service too, so that its refusal is in the log.
    const { v = 1, chain = [], task, proof: jwt } = isRecord(envelope) ? envelope : {};
    if (v !== 1 || !isStringArray(chain) || (jwt !== undefined && typeof jwt !== "string")) throw unreadableMessage();
    const request: DecideRequest = {
      phase: "receive",
      chain,
      audience: this.client.agent.id,
      task: asDeclared(task, webhook),
      narrow,
      proof: jwt === undefined ? undefined : this.#proofOf(jwt),
      caller: { user, webhook: webhook && true, login: login && true },
    };
    const traceparent = validTraceparent(incoming.traceparent);
    const { effective, profile, gates } = await this.client.enforce(request, { traceparent });
    // A client on trial lets in a sender that is not proven, but not to the tasks of the key that it shows.
    const caller = gates.holder === "pass" ? callerName(keyOf(jwt), user) : undefined;
    // A chain that can have no proof is a bearer credential, so it is its own owner.
    const owners =
      caller === undefined
        ? [`chain:${sha256(chain.join())}`]
        : [ownerOf(caller, parseWithoutVerifying(chain.slice(0, 1), profile).root.sub), caller];
    return {
      task: { chain, id: request.task.id, context: request.task.context, narrow, effective, traceparent },
      owners,
    };
  }

  /** For a call that has no message, and so no chain: it can reach only what its caller has started. */
  async admitCall(incoming: IncomingCall): Promise<AdmittedCall> {
    const { method, params } = incoming;
    const jwt = callProofOf(incoming);
    const { user } = (jwt === undefined ? await this.#logIn(incoming.authorization) : undefined) ?? incoming;
    const { [PRINCIPAL_CLAIM]: principal, ...claims } = jwt === undefined ? {} : claimsOf(jwt);
    const isForThisCall = Object.entries(callClaims(method, params)).every(([name, value]) => claims[name] === value);
    if ((jwt !== undefined && !isForThisCall) || (principal !== undefined && typeof principal !== "string"))
      throw refusalOf("AttestationInvalid", [
        { code: "holder_binding_failed", message: "The proof is not for this call" },
      ]);

    const { principals, unassigned } = await this.client.requireCall({
      audience: this.client.agent.id,
      proof: jwt === undefined ? undefined : this.#proofOf(jwt),
      user,
      principal,
    });
    const caller = callerName(keyOf(jwt), user) as string;
    const assigned = principals.map((name) => ownerOf(caller, name));
    const owners = unassigned ? [...assigned, caller] : assigned;
    // A task with no principal may be any user's, so one user can reach it by its id but is not shown it.
    return { owners, listed: principal === undefined ? owners : assigned };
  }

  /** The caller's bearer token as a chain, with the context that it pins, and as the user whose tasks it may touch. */
  async #logIn(authorization: unknown): Promise<Pick<IncomingTask, "envelope" | "user"> | undefined> {
    if (!this.takesLogins || typeof authorization !== "string" || !/\bbearer\b/i.test(authorization)) return undefined;
    const token = /^bearer +(\S+)$/i.exec(authorization)?.[1];
    if (token === undefined)
      throw refusalOf("AttestationInvalid", [
        { code: "login_refused", message: "Authorization must be given once, as Bearer and one token" },
      ]);
    const chain = await this.client.login(token);
    const { sub, ctx } = parseWithoutVerifying(chain).root;
    return { envelope: { chain, task: { context: ctx, actions: [] } }, user: sub };
  }

  #proofOf(jwt: string): Proof {
    const { htu } = claimsOf(jwt);
    return { jwt, method: "POST", url: this.urls.find((url) => isSameUrl(htu, url)) ?? this.urls[0] ?? "" };
  }
}

/** The service checks the shape. An action's `resolved` is dropped, since this client may be an enforcer and the sender is not. */
function asDeclared(task: unknown, webhook: Action | undefined): Task {
  const { actions, ...rest } = isRecord(task) ? task : { actions: [] };
  if (!Array.isArray(actions)) return { ...rest, actions } as Task;
  const declared: unknown[] = actions.map((action: unknown) =>
    isRecord(action) ? { ...action, resolved: undefined } : action,
  );
  return { ...rest, actions: webhook ? [...declared, webhook] : declared } as Task;
}
