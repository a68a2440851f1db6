import { messageOf, Unavailable } from "../../core/base/errors.js";

type Message =
  { id: number; method: string; argument: unknown } | { id: number; result: unknown } | { id: number; error: string };

/** Either end of the link between the primary and a worker process. */
export interface Port {
  send(message: Message, callback: (error: Error | null) => void): unknown;
  on(event: "message", listener: (message: Message) => void): unknown;
  on(event: "disconnect", listener: () => void): unknown;
}

type Methods<T> = Record<keyof T, (argument: never) => Promise<unknown>>;
export type Call<Remote extends Methods<Remote>> = <Name extends keyof Remote>(
  method: Name,
  ...argument: Parameters<Remote[Name]>
) => ReturnType<Remote[Name]>;

/** Answers the other end's calls with `local`, and returns a function that calls the other end's methods. */
export function connect<Remote extends Methods<Remote>>(port: Port, local: object): Call<Remote> {
  const pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  const gone = (): Error => new Unavailable("The other process is gone");
  const reply = (message: Message): void => void port.send(message, () => undefined);
  let calls = 0;
  port.on("message", (message) => {
    const { id } = message;
    if ("method" in message) {
      Promise.resolve()
        .then(() => (local as Record<string, (argument: unknown) => unknown>)[message.method]?.(message.argument))
        .then(
          (result) => {
            reply({ id, result });
          },
          (error: unknown) => {
            reply({ id, error: messageOf(error) });
          },
        );
      return;
    }
    if ("error" in message) pending.get(id)?.reject(new Unavailable(message.error));
    else pending.get(id)?.resolve(message.result);
    pending.delete(id);
  });
  port.on("disconnect", () => {
    for (const call of pending.values()) call.reject(gone());
  });
  const call = (method: string, argument: unknown): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const id = calls++;
      pending.set(id, { resolve, reject });
      port.send({ id, method, argument }, (error) => {
        if (error) reject(gone());
      });
    });
  return call as unknown as Call<Remote>;
}
