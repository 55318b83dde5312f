// Hands out ranges of addresses. A freed block goes on the stack of its size class, so that the next request
// of that size gets warm memory at once. Neighbours are merged only when the arena would otherwise grow.

/** Every block is a whole number of cache lines. */
export const LINE = 64;
/** Each doubling of size has 2³ classes, so a block is at most an eighth too large. */
const CLASS_BITS = 3;

/** The greatest class whose size is at most `lines`. */
function classWithin(lines: number): number {
  const shift = Math.max(0, 31 - CLASS_BITS - Math.clz32(lines));
  return (shift << CLASS_BITS) + (lines >> shift);
}

/** The size of the block that holds `bytes`, which must be under 4 GiB. */
export function blockSize(bytes: number): number {
  const lines = bytes <= LINE ? 1 : ((bytes - 1) >>> 6) + 1;
  const spare = (1 << Math.max(0, 31 - CLASS_BITS - Math.clz32(lines))) - 1;
  return ((lines + spare) & ~spare) * LINE;
}

/** What {@link Arena.take} gives when nothing fits. */
export const NO_ROOM = -1;

/** What an arena grows into. */
interface Space {
  /** Makes the addresses below `end` usable, or says that it cannot. */
  reach(end: number): boolean;
}

/** An allocator of addresses from `start` up. Its sizes come from {@link blockSize}. */
export class Arena {
  /** For each class, the address and size of each of its holes. */
  readonly #holes: number[][] = Array.from({ length: classWithin(2 ** 32 / LINE) + 1 }, () => []);
  /** No class above this one has a hole. */
  #highestClass = 0;
  /** Nothing from here up is in use. */
  #top: number;
  readonly #space: Space;
  /** Holes that the last merge left, and what has been freed since: merging waits until it can pay. */
  #oldHoles = 0;
  #newHoles = 0;
  #newBytes = 0;

  constructor(start: number, space: Space) {
    this.#top = start;
    this.#space = space;
  }

  /** The address of a free block of `size` bytes, or {@link NO_ROOM}. */
  take(size: number): number {
    const address = this.#takeHole(size);
    return address === NO_ROOM ? this.#makeRoom(size) : address;
  }

  /** Takes back a block. */
  give(address: number, size: number): void {
    this.#addHole(address, size);
    this.#newHoles++;
    this.#newBytes += size;
  }

  #addHole(address: number, size: number): void {
    const sizeClass = classWithin(size >>> 6);
    this.#holes[sizeClass].push(address, size);
    if (sizeClass > this.#highestClass) this.#highestClass = sizeClass;
  }

  #takeHole(size: number): number {
    const wanted = classWithin(size >>> 6);
    for (let sizeClass = wanted; sizeClass <= this.#highestClass; sizeClass++) {
      const holes = this.#holes[sizeClass];
      if (holes.length === 0) continue;
      const spare = (holes.pop() as number) - size;
      const address = holes.pop() as number;
      if (spare > 0) this.#addHole(address + size, spare);
      return address;
    }
    this.#highestClass = Math.min(this.#highestClass, wanted - 1);
    return NO_ROOM;
  }

  #makeRoom(size: number): number {
    const worthMerging = 4 * this.#newHoles > this.#oldHoles || 16 * this.#newBytes > this.#top;
    if (!worthMerging && this.#space.reach(this.#top + size)) {
      this.#top += size;
      return this.#top - size;
    }
    if (this.#newHoles === 0) return NO_ROOM;
    this.#merge();
    return this.take(size);
  }

  #merge(): void {
    const holes: { start: number; end: number }[] = [];
    for (const stack of this.#holes) {
      if (stack.length === 0) continue;
      for (let i = 0; i < stack.length; i += 2) holes.push({ start: stack[i], end: stack[i] + stack[i + 1] });
      stack.length = 0;
    }
    // From the top down, so that the lowest hole of each class is taken first.
    holes.sort((a, b) => b.start - a.start);
    this.#oldHoles = this.#newHoles = this.#newBytes = 0;
    for (let i = 0; i < holes.length; i++) {
      const { end } = holes[i];
      while (holes[i + 1]?.end === holes[i].start) i++;
      const { start } = holes[i];
      if (end === this.#top) this.#top = start;
      else this.#addHole(start, end - start);
      this.#oldHoles++;
    }
  }
}
