import { once } from "node:events";
import { STATUS_CODES, type IncomingMessage, type ServerResponse } from "node:http";
import { connect, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../core/base/errors.js";
import { Refusal } from "../../sdk/client/errors.js";
import type { Denial } from "../../sdk/guard/denial.js";
import type { Cancellation } from "../../sdk/guard/tool.js";
import { endToEndHeaders } from "../http/headers.js";
import { closeSignal, sendJson } from "../http/respond.js";
import type { Reporter } from "../setup/reporter.js";
import { handlesIn } from "../tasks/baggage.js";
import type { Run, RunningTasks } from "../tasks/running-tasks.js";
import { withoutBrackets } from "./addresses.js";
import { pinnedLookup, type Destination } from "./destinations.js";
import { EGRESS, type EgressGuard } from "./egress-guard.js";
import { CONNECT_TIMEOUT_MS, forward } from "./forward.js";
import { Passage } from "./passage.js";

/** A tunnel that is in use is cut this soon after its chain is revoked, or expires. */
const RECHECK_MS = 5000;

/** What the agent is told in place of an answer. */
interface Failure {
  status: number;
  body: object;
}

interface Admitted {
  destination: Destination;
  runs: Run[];
  hasHandle: boolean;
}

const failureOf = (denial: Denial): Failure => ({ status: denial.retryable ? 503 : 403, body: denial });
const tasksOf = (runs: readonly Run[]): Run["task"][] => runs.map(({ task }) => task);

/** The agent's HTTP proxy. Each request or tunnel is a `net:egress` action. */
export class EgressProxy {
  constructor(
    private readonly guard: EgressGuard,
    private readonly tasks: RunningTasks,
    private readonly reporter: Reporter,
  ) {}

  async request(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const fail = ({ status, body }: Failure): void => sendJson(response, status, body);
    const admitted = await this.#admit(request, request.url ?? "", {
      get signal() {
        return closeSignal(response);
      },
    });
    if ("status" in admitted) return fail(admitted);
    if (!new Passage(response).add(admitted.runs)) return;
    const headers = endToEndHeaders(request.headers);
    // Node frames a body by itself only for some methods.
    if (request.headers["transfer-encoding"] !== undefined) headers["transfer-encoding"] = "chunked";
    request.pipe(
      forward(admitted.destination, { method: request.method, headers }, response, (error) =>
        fail(this.#unreachable(error)),
      ),
    );
  }

  async tunnel(request: IncomingMessage, socket: Socket, head: Buffer): Promise<void> {
    const left = new AbortController();
    socket.on("error", () => undefined).on("close", () => left.abort());
    const authority = request.url ?? "";
    const startedBefore = this.tasks.started;
    const admitted = await this.#admit(request, /^[^/?#]+:\d+$/.test(authority) ? `https://${authority}` : "", left);
    if ("status" in admitted) return refuseTunnel(socket, admitted);
    const passage = new Passage(socket);
    if (!passage.add(admitted.runs)) return;
    const { destination } = admitted;
    const host = withoutBrackets(destination.url.hostname);
    const far = connect({
      host,
      port: destination.port,
      lookup: pinnedLookup(destination),
      autoSelectFamily: true,
      noDelay: true,
      allowHalfOpen: true,
    });
    socket.on("close", () => far.destroy());
    try {
      await once(far, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    } catch (error) {
      far.destroy();
      return refuseTunnel(socket, this.#unreachable(error));
    }
    socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    if (head.length > 0) socket.unshift(head);
    const connected = { ...admitted, destination: { ...destination, addresses: [far.remoteAddress as string] } };
    far.on("error", () => socket.destroy()).pipe(socket);
    await pipeline(this.#watched(socket, passage, connected, startedBefore), far).catch(() => socket.destroy());
  }

  /** A client keeps a tunnel and uses it for whatever task comes next, so what it sends waits until that is judged too. */
  async *#watched(
    socket: Socket,
    passage: Passage,
    { destination, hasHandle }: Admitted,
    startedBefore: number,
  ): AsyncGenerator<Buffer> {
    let started = startedBefore;
    let checkedAt = performance.now();
    // The far end may still be answering when the agent has said all that it will.
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      if (!hasHandle && started !== this.tasks.started) {
        started = this.tasks.started;
        const joining = this.tasks.behind([]).filter((run) => !passage.has(run));
        if (joining.length > 0 && "denied" in (await this.guard.admitTo(tasksOf(joining), destination)))
          throw new Error("a task that has started since is not allowed to use it");
        passage.add(joining);
      }
      if (performance.now() - checkedAt > RECHECK_MS) {
        await this.guard.requireInForce(tasksOf(passage.runs));
        checkedAt = performance.now();
      }
      yield chunk as Buffer;
    }
  }

  async #admit({ headers }: IncomingMessage, target: string, cancel: Cancellation): Promise<Admitted | Failure> {
    this.reporter.received("egress");
    const url = URL.parse(target);
    if (!url || !/^https?:$/.test(url.protocol))
      return { status: 400, body: { message: "The proxy takes an http or https URL, or CONNECT host:port" } };
    const handles = handlesIn(headers.baggage);
    try {
      const runs = this.tasks.behind(handles);
      const destination = await this.guard.admit(tasksOf(runs), url, cancel);
      return "denied" in destination ? failureOf(destination) : { destination, runs, hasHandle: handles.length > 0 };
    } catch (error) {
      return error instanceof Refusal ? failureOf(this.guard.tools.deny(EGRESS, error)) : this.#unreachable(error);
    }
  }

  #unreachable(error: unknown): Failure {
    this.reporter.failed("egress", "a host that the agent asked for", error);
    return { status: 502, body: { message: `The host cannot be reached: ${messageOf(error)}` } };
  }
}

function refuseTunnel(socket: Socket, { status, body }: Failure): void {
  const json = JSON.stringify(body);
  const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(json)}\r\nconnection: close`;
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${json}`, () => socket.destroy());
}
