import type { Context } from "../core/api/types.js";
import { InputError, messageOf, withSubject } from "../core/base/errors.js";
import { fileStamp } from "../core/base/files.js";
import { parseWithoutVerifying } from "../core/chain/chain.js";
import { refusalOf } from "../sdk/client/errors.js";
import type { GuardedTask } from "../sdk/client/task.js";
import { readChain } from "./inputs.js";

const POLL_MS = 500;

export interface HeldTask extends GuardedTask {
  holder: string;
}

/** The chain that a file has now. While the file is missing or unreadable there is none: removing it withdraws it. */
export class ChainFile {
  #stamp: string;
  #task: HeldTask | Error;

  /** Throws if the file has no chain. */
  constructor(
    private readonly path: string,
    private readonly context: Context | undefined,
  ) {
    if (path === "-") throw new InputError("--chain must be a file, since standard input carries the messages");
    this.#stamp = fileStamp(path);
    this.#task = this.#read();
  }

  readonly task = (): HeldTask => {
    const stamp = fileStamp(this.path);
    if (stamp !== this.#stamp) {
      this.#stamp = stamp;
      try {
        this.#task = this.#read();
      } catch (error) {
        this.#task = refusalOf(undefined, [{ code: "no_task", message: messageOf(error) }]);
      }
    }
    if (this.#task instanceof Error) throw this.#task;
    return this.#task;
  };

  watch(onChange: () => void): void {
    let announced = this.#stamp;
    setInterval(() => {
      const stamp = fileStamp(this.path);
      if (stamp !== announced) onChange();
      announced = stamp;
    }, POLL_MS).unref();
  }

  #read(): HeldTask {
    const chain = readChain(this.path);
    const { holder } = withSubject(this.path, () => parseWithoutVerifying(chain)).last;
    return { chain, context: this.context, holder };
  }
}
