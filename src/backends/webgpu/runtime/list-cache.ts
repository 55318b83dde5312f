/**
 * A map whose keys are lists of 32-bit integers. A key is built in place with {@link begin} and {@link add}, so a
 * lookup allocates nothing; joining the numbers into a string would cost more than the rest of a launch.
 */
export class ListCache<V> {
  readonly #entries = new Map<number, { readonly key: readonly number[]; readonly value: V }>();
  readonly #capacity: number;
  readonly #key: number[] = [];
  #length = 0;
  #hash = 0;

  /** It forgets everything when it passes `capacity`. */
  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  begin(): this {
    this.#length = 0;
    this.#hash = 0;
    return this;
  }

  add(value: number): this {
    this.#key[this.#length++] = value;
    const mixed = Math.imul(this.#hash + value + 1, 0x2545f491);
    // Thirty bits stay a small integer in every engine.
    this.#hash = (mixed ^ (mixed >>> 15)) & 0x3fffffff;
    return this;
  }

  addAll(values: readonly number[]): this {
    for (let i = 0; i < values.length; i++) this.add(values[i]);
    return this;
  }

  /** The value for the key in hand. */
  get(): V | undefined {
    const entry = this.#entries.get(this.#hash);
    if (entry?.key.length !== this.#length) return undefined;
    for (let i = 0; i < this.#length; i++) if (entry.key[i] !== this.#key[i]) return undefined;
    return entry.value;
  }

  /** Stores and returns the value for the key in hand, in place of any whose key has the same hash. */
  set(value: V): V {
    if (this.#entries.size >= this.#capacity) this.#entries.clear();
    this.#entries.set(this.#hash, { key: this.#key.slice(0, this.#length), value });
    return value;
  }
}
