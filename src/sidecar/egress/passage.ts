import type { Run } from "../tasks/running-tasks.js";

/** The tasks that a connection was allowed under. It is closed when the last of them ends. */
export class Passage {
  readonly #runs = new Map<Run, () => void>();

  constructor(
    private readonly connection: {
      destroy(): unknown;
      readonly closed: boolean;
      on(event: "close", listener: () => void): unknown;
    },
  ) {
    connection.on("close", () => {
      for (const forget of this.#runs.values()) forget();
    });
  }

  get runs(): Run[] {
    return [...this.#runs.keys()];
  }

  has(run: Run): boolean {
    return this.#runs.has(run);
  }

  /** False if it is closed, as when they have all ended while they were being judged. */
  add(runs: readonly Run[]): boolean {
    if (this.connection.closed) return false;
    for (const run of runs.filter(({ isOver }) => !isOver))
      this.#runs.set(
        run,
        run.onEnd(() => this.#remove(run)),
      );
    if (this.#runs.size === 0) this.connection.destroy();
    return this.#runs.size > 0;
  }

  #remove(run: Run): void {
    this.#runs.delete(run);
    if (this.#runs.size === 0) this.connection.destroy();
  }
}
