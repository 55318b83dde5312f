/** Something that was worked out for earlier calls. */
export interface Remembered {
  /** What looks it up. Entries of other owners may have the same hash. */
  readonly owner: unknown;
  /** How many steps it holds. */
  readonly weight: number;
}

const MOST_WEIGHT = 2 ** 15;
/** What an entry weighs beside its steps. */
const ENTRY_WEIGHT = 16;
const MOST_ALIKE = 16;
const NO_ENTRIES: readonly Remembered[] = [];

/** A hash, with `value` mixed in. It stays a small integer, which is the quickest key of a `Map`. */
export function mix(hash: number, value: number): number {
  return Math.imul(hash ^ (hash >>> 15) ^ value, 0x9e3779b1) >> 2;
}

/** The plans that have been made for a device, by a hash of what they serve. Forgetting one is always safe. */
export class PlanTable {
  /** By the number of an owner, the entry that it used last. */
  readonly latest: (Remembered | undefined)[] = [];
  readonly #buckets = new Map<number, Remembered[]>();
  #weight = 0;

  /** The entries of `hash`, the latest first. */
  get(hash: number): readonly Remembered[] {
    return this.#buckets.get(hash) ?? NO_ENTRIES;
  }

  /** Adds `entry`, in the place of `outdated` if that is given. The oldest entries make room. */
  add(hash: number, entry: Remembered, outdated?: Remembered): void {
    const others = this.get(hash).filter((other) => other !== outdated);
    this.#set(hash, [entry, ...others.slice(0, MOST_ALIKE - 1)]);
    for (const oldest of this.#buckets.keys()) {
      if (this.#weight <= MOST_WEIGHT + entry.weight || oldest === hash) break;
      this.#set(oldest, []);
    }
  }

  clear(): void {
    this.latest.length = 0;
    this.#buckets.clear();
    this.#weight = 0;
  }

  #set(hash: number, entries: Remembered[]): void {
    for (const { weight } of this.get(hash)) this.#weight -= ENTRY_WEIGHT + weight;
    for (const { weight } of entries) this.#weight += ENTRY_WEIGHT + weight;
    this.#buckets.delete(hash);
    if (entries.length > 0) this.#buckets.set(hash, entries);
  }
}
