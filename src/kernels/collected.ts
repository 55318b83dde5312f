// What finalizers have freed. The core counts it, and each backend's `Pressure` reads it.

/** What a driver spends on a buffer however small it is. */
export const OVERHEAD_BYTES = 4096;

let collectedBytes = 0;

/** Counts a buffer of `bytes` that nobody released, and that its finalizer frees. */
export function noteCollected(bytes: number): void {
  collectedBytes += bytes + OVERHEAD_BYTES;
}

/** The bytes that finalizers have freed, on all devices. */
export function collectedSoFar(): number {
  return collectedBytes;
}
