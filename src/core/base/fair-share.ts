/** Something that many draw on. Anyone may take what is free of `total`, and each may always have `guaranteed`. */
export class FairShare {
  readonly #held = new Map<string, number>();
  #all = 0;

  constructor(
    private readonly total: number,
    private readonly guaranteed: number,
  ) {}

  /** False, with nothing taken, if it is more than the owner may have now. */
  take(owner: string, amount: number): boolean {
    const own = (this.#held.get(owner) ?? 0) + amount;
    if (own > this.guaranteed && this.#all + amount > this.total) return false;
    this.#held.set(owner, own);
    this.#all += amount;
    return true;
  }

  release(owner: string, amount: number): void {
    this.#held.set(owner, (this.#held.get(owner) ?? 0) - amount);
    this.#all -= amount;
  }
}
