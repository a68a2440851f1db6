/** A token bucket that holds one second's worth. */
export class RateLimit {
  #left: number;
  #filledAt = performance.now();

  constructor(private readonly perSecond: number) {
    this.#left = perSecond;
  }

  take(): boolean {
    const time = performance.now();
    this.#left = Math.min(this.perSecond, this.#left + ((time - this.#filledAt) / 1000) * this.perSecond);
    this.#filledAt = time;
    if (this.#left < 1) return false;
    this.#left--;
    return true;
  }
}
