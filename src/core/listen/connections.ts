import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";

/** For the log, the store, key sets and walks. */
const SPARE_DESCRIPTORS = 256;
const MAX_CONNECTIONS = 16_384;
const MAX_PIPELINED = 32;
const ANONYMOUS = "";

function descriptorLimit(): number {
  const report = process.report.getReport() as { userLimits?: { open_files?: { soft: number | "unlimited" } } };
  return Number(report.userLimits?.open_files?.soft) || Infinity;
}

/** Under TLS a request has another socket than was accepted, with the same far end. */
const farEndOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

/** Keeps connections from taking every descriptor. When they are too many, whoever has the most loses their oldest. */
export class Connections {
  readonly #max: number;
  readonly #accepted = new Map<string, { socket: Socket; owner: string }>();
  readonly #byOwner = new Map<string, Set<Socket>>();
  readonly #claimed = new WeakSet<Socket>();

  /** To be made before any socket is open, since the report that has the limit looks up the name of each. */
  constructor() {
    const limit = descriptorLimit();
    this.#max = Math.min(MAX_CONNECTIONS, Math.max(limit - SPARE_DESCRIPTORS, limit / 2));
  }

  accept(socket: Socket): void {
    const farEnd = farEndOf(socket);
    const entry = { socket, owner: ANONYMOUS };
    this.#accepted.set(farEnd, entry);
    this.#socketsOf(ANONYMOUS).add(socket);
    socket.on("close", () => {
      if (this.#accepted.get(farEnd) === entry) this.#accepted.delete(farEnd);
      this.#socketsOf(entry.owner).delete(socket);
    });
    if (this.#accepted.size <= this.#max) return;
    const most = [...this.#byOwner.values()].reduce((a, b) => (b.size > a.size ? b : a));
    const [oldest] = most;
    most.delete(oldest as Socket);
    oldest?.destroy();
  }

  /** A connection belongs to the first who is authenticated on it. */
  claim(socket: Socket, owner: string): void {
    if (this.#claimed.has(socket)) return;
    this.#claimed.add(socket);
    const entry = this.#accepted.get(farEndOf(socket));
    if (!entry || !this.#socketsOf(entry.owner).delete(entry.socket)) return;
    entry.owner = owner;
    this.#socketsOf(owner).add(entry.socket);
  }

  #socketsOf(owner: string): Set<Socket> {
    const sockets = this.#byOwner.get(owner) ?? new Set();
    this.#byOwner.set(owner, sockets);
    return sockets;
  }
}

/** What tells llhttp, at the end of a request's headers, that the rest is not HTTP. */
const STOP_PARSING = 2;

/** Node goes on through what it has read, a thousand requests or more, and has no public way to stop it. */
function cut(socket: Socket & { parser?: { onIncoming: () => number } }): void {
  if (socket.parser) socket.parser.onIncoming = () => STOP_PARSING;
  socket.destroy();
}

const pipelined = new WeakMap<Socket, number>();

/** Closes a connection with too many requests waiting for their answers, and then says so. Node would take any number. */
export function cutIfFlooded(socket: Socket, response: ServerResponse): boolean {
  // A response has its socket unless an earlier one is not yet sent.
  if (response.socket !== null) return false;
  const count = (change: number): void => void pipelined.set(socket, (pipelined.get(socket) ?? 0) + change);
  if ((pipelined.get(socket) ?? 0) >= MAX_PIPELINED) cut(socket);
  if (socket.destroyed) return true;
  count(1);
  response.once("socket", () => count(-1));
  return false;
}
