/**
 * A map that forgets its least recently used entry once it holds more than `capacity`.
 * @category Helpers
 */
export class BoundedCache<K, V> {
  readonly #entries = new Map<K, V>();
  readonly #capacity: number;
  readonly #onEvict: ((value: V) => void) | undefined;

  constructor(capacity: number, onEvict?: (value: V) => void) {
    this.#capacity = capacity;
    this.#onEvict = onEvict;
  }

  /**
   * The entry for `key`, which `create` makes if there is none.
   * @example
   * ```ts
   * import { BoundedCache } from "stridewise/plugin";
   *
   * const cache = new BoundedCache<string, number>(64);
   * console.log(cache.obtain("a", () => 1), cache.obtain("a", () => 2)); // 1 1
   * ```
   */
  obtain(key: K, create: () => V): V {
    const value = this.#entries.get(key) ?? create();
    this.#entries.delete(key);
    this.#entries.set(key, value);
    if (this.#entries.size > this.#capacity) {
      const [[oldestKey, oldest]] = this.#entries;
      this.#entries.delete(oldestKey);
      this.#onEvict?.(oldest);
    }
    return value;
  }
}

interface Branch<R> {
  result?: R;
  readonly next: Map<unknown, Branch<R>>;
}

/**
 * Remembers `make`'s results for good, so its arguments must come from small sets: dtypes, flags, ranks.
 * @example
 * ```ts
 * import { memoize } from "stridewise/plugin";
 *
 * const lanesOf = memoize((count: number) => new Float32Array(count));
 * console.log(lanesOf(4) === lanesOf(4)); // true
 * ```
 * @category Helpers
 */
export function memoize<A extends readonly unknown[], R>(make: (...args: A) => R): (...args: A) => R {
  const root: Branch<R> = { next: new Map() };
  return (...args) => {
    let branch = root;
    for (let i = 0; i < args.length; i++) {
      let next = branch.next.get(args[i]);
      if (next === undefined) {
        next = { next: new Map() };
        branch.next.set(args[i], next);
      }
      branch = next;
    }
    branch.result ??= make(...args);
    return branch.result;
  };
}

/**
 * Remembers what `derive` gives for an object, such as a program, for as long as that object lives.
 * @example
 * ```ts
 * import { memoizeWeakly } from "stridewise/plugin";
 *
 * const sorted = memoizeWeakly((list: number[]) => list.toSorted());
 * const list = [2, 1];
 * console.log(sorted(list) === sorted(list)); // true
 * ```
 * @category Helpers
 */
export function memoizeWeakly<K extends object, R extends object>(derive: (key: K) => R): (key: K) => R {
  const results = new WeakMap<K, R>();
  return (key) => {
    const result = results.get(key) ?? derive(key);
    results.set(key, result);
    return result;
  };
}
