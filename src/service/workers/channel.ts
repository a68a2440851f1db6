import { createBirpc, type BirpcReturn } from "birpc";
import { Unavailable } from "../../core/base/errors.js";

/** Either end of the link between the primary and a worker process. */
export interface Port {
  send(message: object, callback: (error: Error | null) => void): unknown;
  on(event: "message", listener: (message: object) => void): unknown;
  on(event: "disconnect", listener: () => void): unknown;
}

/** Answers the other end's calls with `local`, and returns the other end's methods. */
export function connect<Remote extends object, Local extends object>(
  port: Port,
  local: Local,
): BirpcReturn<Remote, Local> {
  const remote = createBirpc<Remote, Local>(local, {
    // A message that cannot be sent is followed by a disconnect, which fails every call that waits.
    post: (message: object) => port.send(message, () => undefined),
    on: (listener) => port.on("message", listener),
    timeout: -1,
  });
  port.on("disconnect", () => {
    remote.$close(new Unavailable("The other process is gone"));
  });
  return remote;
}
