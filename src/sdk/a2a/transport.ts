import { Extensions, HTTP_EXTENSION_HEADER, type SendMessageRequest } from "@a2a-js/sdk";
import type { RequestOptions, Transport } from "@a2a-js/sdk/client";
import type { Card } from "../../core/api/types.js";
import { EXTENSION_REVISION, EXTENSION_URI } from "../../core/card/protocol.js";
import { revisionOf } from "../../core/card/view.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { signDpop } from "../../core/keys/dpop.js";
import { refusalOf } from "../client/errors.js";
import { handOver, type HopGrant } from "../guard/hand-over.js";
import { callClaims, DPOP_HEADER, PRINCIPAL_CLAIM, PROOF_HEADER } from "../guard/protocol.js";
import type { Hopgate } from "../hopgate.js";
import type { PinnedConnection } from "../transport/pinned-connection.js";
import type { Peer } from "./peer.js";
import { isLegacyVersion } from "./versions.js";
import { fromWireError } from "./wire.js";

export const GRANT = Symbol("hopgate grant");

/** Makes the SDK's own transport, with all its requests on one connection. */
export type Opener = (connection: PinnedConnection) => Promise<Transport>;

interface Call<Params> {
  connection: PinnedConnection;
  params: Params;
  options: RequestOptions;
}

const untrusted = (url: string): Error =>
  refusalOf("DelegationAuthorityError", [
    {
      code: "certificate_untrusted",
      message: `The certificate of ${url} is not trusted; give its CA in the ca option`,
    },
  ]);

function withHeaders(
  version: string,
  options: RequestOptions | undefined,
  headers: Record<string, string> = {},
): RequestOptions {
  const name = isLegacyVersion(version) ? "X-A2A-Extensions" : HTTP_EXTENSION_HEADER;
  const given = options?.serviceParameters;
  const extensions = Extensions.createFrom(Extensions.parseServiceParameter(given?.[name]), EXTENSION_URI);
  return { ...options, serviceParameters: { ...given, ...headers, [name]: Extensions.toServiceParameter(extensions) } };
}

/** Wraps one of the SDK's transports. A message goes out only on the connection that its `send` was asked about. */
export function guardTransport(
  gate: Hopgate,
  peer: Peer,
  cards: { served: Card; latest: () => Promise<Card> },
  open: Opener,
  like: Pick<Transport, "protocolName" | "protocolVersion">,
): Transport {
  const prepareMessage = async (
    params: SendMessageRequest,
    options?: RequestOptions,
  ): Promise<Call<SendMessageRequest>> => {
    const grant = options?.context?.[GRANT] as HopGrant | undefined;
    const { message } = params;
    if (!grant || !message)
      throw refusalOf("DelegationUnprovable", [
        {
          code: "chain_incomplete",
          message: "A message with no grant is not sent; pass withGrant({ to, scopes }) as its options",
        },
      ]);
    const { task } = gate;
    if (!task)
      throw refusalOf("DelegationUnprovable", [
        {
          code: "chain_incomplete",
          message: "There is no chain to delegate from; send from a guarded handler, or inside gate.run()",
        },
      ]);
    const served = await cards.latest();
    for (let attempt = 1; ; attempt++) {
      const connection = await peer.take();
      try {
        const { envelope, decision } = await handOver(gate, task, grant, {
          ...(await peer.describe(connection)),
          url: peer.url,
          card: served,
        });
        // The service does not look at a local agent's certificate, so Node's own check must hold.
        if (decision.gates.endpoint !== "not_checked") peer.approve(connection);
        else if (!connection.trusted) throw untrusted(peer.url);
        const extensions = Extensions.createFrom(message.extensions, EXTENSION_URI);
        const carrying = {
          ...params,
          message: { ...message, extensions, metadata: { ...message.metadata, [EXTENSION_URI]: envelope } },
        };
        // Nothing has been written yet, so a connection that closed meanwhile can be replaced, and the new one judged.
        if (connection.open || attempt === 3)
          return { connection, params: carrying, options: withHeaders(like.protocolVersion, options) };
      } catch (error) {
        connection.close();
        throw error;
      }
    }
  };

  const proofHeader = revisionOf(cards.served) >= EXTENSION_REVISION ? PROOF_HEADER : DPOP_HEADER;
  const prepareOther =
    (method: string) =>
    async <Params extends object>(params: Params, options?: RequestOptions): Promise<Call<Params>> => {
      const root = gate.task?.chain[0];
      const principal = root && parseWithoutVerifying([root]).root.sub;
      const claims = { ...callClaims(method, params), [PRINCIPAL_CLAIM]: principal };
      const { jwt } = await signDpop(gate.agent.key, "POST", peer.url, claims);
      const connection = await peer.take();
      if (peer.isAuthentic(connection))
        return { connection, params, options: withHeaders(like.protocolVersion, options, { [proofHeader]: jwt }) };
      connection.close();
      throw untrusted(peer.url);
    };

  type Method = (params: never, options?: RequestOptions) => unknown;
  type Prepare = (params: never, options?: RequestOptions) => Promise<Call<unknown>>;
  const start = async (name: keyof Transport, { connection, params, options }: Call<unknown>): Promise<unknown> => {
    const transport = await open(connection);
    return (transport[name] as Method).call(transport, params as never, options);
  };

  const unary =
    (name: keyof Transport, prepare: Prepare = prepareOther(name)) =>
    async (params: never, options?: RequestOptions): Promise<never> => {
      const call = await prepare(params, options);
      try {
        const result = await start(name, call);
        peer.giveBack(call.connection);
        return result as never;
      } catch (error) {
        call.connection.close();
        throw fromWireError(error);
      }
    };

  const streaming = (name: keyof Transport, prepare: Prepare = prepareOther(name)) =>
    async function* (params: never, options?: RequestOptions): AsyncGenerator<never, void, undefined> {
      const call = await prepare(params, options);
      let ended = false;
      try {
        yield* (await start(name, call)) as AsyncGenerator<never>;
        ended = true;
      } catch (error) {
        throw fromWireError(error);
      } finally {
        if (ended) peer.giveBack(call.connection);
        else call.connection.close();
      }
    };

  return {
    protocolName: like.protocolName,
    protocolVersion: like.protocolVersion,
    sendMessage: unary("sendMessage", prepareMessage),
    sendMessageStream: streaming("sendMessageStream", prepareMessage),
    resubscribeTask: streaming("resubscribeTask"),
    getExtendedAgentCard: unary("getExtendedAgentCard"),
    getTask: unary("getTask"),
    cancelTask: unary("cancelTask"),
    listTasks: unary("listTasks"),
    createTaskPushNotificationConfig: unary("createTaskPushNotificationConfig"),
    getTaskPushNotificationConfig: unary("getTaskPushNotificationConfig"),
    listTaskPushNotificationConfig: unary("listTaskPushNotificationConfig"),
    deleteTaskPushNotificationConfig: unary("deleteTaskPushNotificationConfig"),
  };
}
