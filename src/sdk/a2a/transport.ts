import { Extensions, HTTP_EXTENSION_HEADER, type SendMessageRequest, type StreamResponse } from "@a2a-js/sdk";
import type { RequestOptions, Transport } from "@a2a-js/sdk/client";
import { validTraceparent } from "../../core/api/trace.js";
import type { Card } from "../../core/api/types.js";
import { EXTENSION_REVISION, EXTENSION_URI } from "../../core/card/protocol.js";
import { revisionOf } from "../../core/card/view.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { signDpop } from "../../core/keys/dpop.js";
import { refusalOf, type Refusal } from "../client/errors.js";
import { handOver, handOverAgain, takesRenewals, type HandedOver, type HopGrant } from "../guard/hand-over.js";
import { callClaims, DPOP_HEADER, PRINCIPAL_CLAIM, PROOF_HEADER, type RenewalOutcome } from "../guard/protocol.js";
import { Renewer } from "../guard/renewer.js";
import type { Hopgate } from "../hopgate.js";
import type { PinnedConnection } from "../transport/pinned-connection.js";
import { renewalIn, renewalMessage } from "./metadata.js";
import type { Peer } from "./peer.js";
import { Progress } from "./progress.js";
import { isLegacyVersion } from "./versions.js";
import { fromWireError } from "./wire.js";

export const GRANT = Symbol("hopgate grant");

const RENEWAL_TIMEOUT_MS = 15_000;

/** Makes the SDK's own transport, with all its requests on one connection. */
export type Opener = (connection: PinnedConnection) => Promise<Transport>;

interface Call<Params> {
  connection: PinnedConnection;
  params: Params;
  options: RequestOptions;
}

const notSent = (message: string): Refusal =>
  refusalOf("DelegationUnprovable", [{ code: "chain_incomplete", message }]);

const traceparentIn = (options: RequestOptions | undefined): string | undefined =>
  Object.entries(options?.serviceParameters ?? {}).find(([name]) => name.toLowerCase() === "traceparent")?.[1];

/** Wraps one of the SDK's transports. A message goes out only on the connection that its `send` was asked about. */
export function guardTransport(
  gate: Hopgate,
  peer: Peer,
  cards: { served: Card; latest: () => Promise<Card> },
  open: Opener,
  like: Pick<Transport, "protocolName" | "protocolVersion">,
): Transport {
  const extensionHeader = isLegacyVersion(like.protocolVersion) ? "X-A2A-Extensions" : HTTP_EXTENSION_HEADER;
  const proofHeader = revisionOf(cards.served) >= EXTENSION_REVISION ? PROOF_HEADER : DPOP_HEADER;

  const withHeaders = (options: RequestOptions | undefined, headers?: Record<string, string>): RequestOptions => {
    const given = options?.serviceParameters;
    const extensions = Extensions.createFrom(Extensions.parseServiceParameter(given?.[extensionHeader]), EXTENSION_URI);
    const traceparent = traceparentIn(options) === undefined ? validTraceparent(gate.task?.traceparent) : undefined;
    const serviceParameters = {
      ...given,
      ...(traceparent && { traceparent }),
      ...headers,
      [extensionHeader]: Extensions.toServiceParameter(extensions),
    };
    return { ...options, serviceParameters };
  };

  const start = async (name: keyof Transport, { connection, params, options }: Call<unknown>): Promise<unknown> => {
    const transport = await open(connection);
    return (transport[name] as (params: unknown, options: RequestOptions) => unknown).call(transport, params, options);
  };

  const unary = async (name: keyof Transport, call: Call<unknown>): Promise<never> => {
    try {
      const result = await start(name, call);
      peer.giveBack(call.connection);
      return result as never;
    } catch (error) {
      call.connection.close();
      throw fromWireError(error);
    }
  };

  async function* streaming(name: keyof Transport, call: Call<unknown>): AsyncGenerator<StreamResponse, void> {
    let ended = false;
    try {
      yield* (await start(name, call)) as AsyncGenerator<StreamResponse>;
      ended = true;
    } catch (error) {
      throw fromWireError(error);
    } finally {
      if (ended) peer.giveBack(call.connection);
      else call.connection.close();
    }
  }

  /** It has the headers of the message that it renews, since the receiver's own authentication sees it too. */
  const sendRenewal = async (
    { connection, hop }: { connection: PinnedConnection; hop: HandedOver },
    tenant: string,
    { serviceParameters }: RequestOptions,
  ): Promise<RenewalOutcome> => {
    const { chain, proof } = hop.envelope;
    const params = { tenant, message: renewalMessage("ROLE_USER", { chain, proof }) };
    const options = { serviceParameters, signal: AbortSignal.timeout(RENEWAL_TIMEOUT_MS) };
    const outcome = renewalIn(await unary("sendMessage", { connection, params, options }));
    if (outcome === "renewed" || outcome === "ended") return outcome;
    // A new connection may reach the replica that has the task.
    connection.close();
    return "unknown";
  };

  const prepareMessage = async (
    params: SendMessageRequest,
    given?: RequestOptions,
  ): Promise<Call<SendMessageRequest> & { renewer: Renewer | undefined }> => {
    const grant = given?.context?.[GRANT] as HopGrant | undefined;
    const { message, tenant } = params;
    const task = gate.task && { ...gate.task, traceparent: traceparentIn(given) ?? gate.task.traceparent };
    if (!grant || !message)
      throw notSent("A message with no grant is not sent; pass withGrant({ to, scopes }) as its options");
    if (!task) throw notSent("There is no chain to delegate from; send from a guarded handler, or inside gate.run()");
    const card = await cards.latest();
    const options = withHeaders(given);
    const { connection, hop: first } = await peer.takeJudged((target) =>
      handOver(gate, task, grant, { ...target, card }),
    );
    const deliver = async (chain: string[]): Promise<RenewalOutcome> => {
      const renewed = { chain, task: first.envelope.task };
      const judged = await peer.takeJudged((target) => handOverAgain(gate, task, renewed, { ...target, card }));
      return sendRenewal(judged, tenant, options);
    };
    const extensions = Extensions.createFrom(message.extensions, EXTENSION_URI);
    const metadata = { ...message.metadata, [EXTENSION_URI]: first.envelope };
    return {
      connection,
      params: { ...params, message: { ...message, extensions, metadata } },
      options,
      renewer: takesRenewals(card)
        ? new Renewer({ key: gate.agent.key, parent: task, grant, first, deliver })
        : undefined,
    };
  };

  const prepareOther = async (method: string, params: object, options?: RequestOptions): Promise<Call<object>> => {
    const root = gate.task?.chain[0];
    const claims = { ...callClaims(method, params), [PRINCIPAL_CLAIM]: root && parseWithoutVerifying([root]).root.sub };
    const { jwt } = await signDpop(gate.agent.key, "POST", peer.url, claims);
    return { connection: await peer.takeAuthentic(), params, options: withHeaders(options, { [proofHeader]: jwt }) };
  };

  const other =
    (name: keyof Transport) =>
    async (params: object, options?: RequestOptions): Promise<never> =>
      unary(name, await prepareOther(name, params, options));

  // A task that is still working when its answer ends is renewed until the receiver says that it has ended.
  return {
    protocolName: like.protocolName,
    protocolVersion: like.protocolVersion,
    async sendMessage(params, options) {
      const call = await prepareMessage(params, options);
      const progress = new Progress();
      try {
        const result = await unary("sendMessage", call);
        progress.noteResult(result);
        return result;
      } finally {
        if (!progress.isWorking) call.renewer?.stop();
      }
    },
    async *sendMessageStream(params, options) {
      const call = await prepareMessage(params, options);
      const progress = new Progress();
      try {
        for await (const event of streaming("sendMessageStream", call)) {
          progress.note(event);
          yield event;
        }
      } finally {
        if (!progress.isWorking) call.renewer?.stop();
      }
    },
    async *resubscribeTask(params, options) {
      yield* streaming("resubscribeTask", await prepareOther("resubscribeTask", params, options));
    },
    getExtendedAgentCard: other("getExtendedAgentCard"),
    getTask: other("getTask"),
    cancelTask: other("cancelTask"),
    listTasks: other("listTasks"),
    createTaskPushNotificationConfig: other("createTaskPushNotificationConfig"),
    getTaskPushNotificationConfig: other("getTaskPushNotificationConfig"),
    listTaskPushNotificationConfig: other("listTaskPushNotificationConfig"),
    deleteTaskPushNotificationConfig: other("deleteTaskPushNotificationConfig"),
  };
}
