import { now } from "../../core/base/time.js";

const uptime = (): number => performance.now() / 1000;

/** Never goes back: it runs on from the latest time that it was ever shown, though the system's clock is set back. */
export class ForwardClock {
  #lead = now() - uptime();

  observe(time: number): void {
    this.#lead = Math.max(this.#lead, time - uptime());
  }

  now(): number {
    this.observe(now());
    return this.#lead + uptime();
  }
}
