import type { TensorError } from "./errors.js";

/** Work on an asynchronous backend that may yet fail, or has failed. Storages pass it on to what is made of them. */
export class Pending {
  /** Never rejects. */
  readonly failure: Promise<TensorError | undefined>;
  #succeeded = false;

  constructor(failure: Promise<TensorError | undefined>) {
    this.failure = failure;
    failure.then((error) => {
      this.#succeeded = error === undefined;
    });
  }

  /** What fails if either does. */
  static join(a: Pending | undefined, b: Pending | undefined): Pending | undefined {
    const first = a !== undefined && !a.#succeeded ? a : undefined;
    const second = b !== undefined && !b.#succeeded ? b : undefined;
    if (first === undefined || second === undefined || first === second) return first ?? second;
    return new Pending(first.failure.then((error) => error ?? second.failure));
  }
}
