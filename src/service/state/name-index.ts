/** Finds what is filed under a name, or under a prefix of it that ends in `*`. The number filed does not slow it. */
export class NameIndex<T> {
  readonly #filed = new Map<string, Set<T>>();
  /** How many prefixes there are of each length. */
  readonly #prefixLengths = new Map<number, number>();

  add(pattern: string, item: T): void {
    const items = this.#filed.get(pattern) ?? new Set();
    this.#filed.set(pattern, items.add(item));
    this.#countPrefix(pattern, 1);
  }

  remove(pattern: string, item: T): void {
    const items = this.#filed.get(pattern);
    items?.delete(item);
    if (items?.size === 0) this.#filed.delete(pattern);
    this.#countPrefix(pattern, -1);
  }

  collect(name: string, found: T[]): void {
    this.#collectUnder(name, found);
    for (const length of this.#prefixLengths.keys())
      if (length <= name.length) this.#collectUnder(`${name.slice(0, length)}*`, found);
  }

  #collectUnder(pattern: string, found: T[]): void {
    const items = this.#filed.get(pattern);
    if (items) for (const item of items) found.push(item);
  }

  #countPrefix(pattern: string, change: number): void {
    if (!pattern.endsWith("*")) return;
    const length = pattern.length - 1;
    const count = (this.#prefixLengths.get(length) ?? 0) + change;
    if (count > 0) this.#prefixLengths.set(length, count);
    else this.#prefixLengths.delete(length);
  }
}

export function matchesName(pattern: string | undefined, name: string): boolean {
  return pattern === undefined || pattern === name || (pattern.endsWith("*") && name.startsWith(pattern.slice(0, -1)));
}
