import { isPromise } from "../kernels/promises.js";

/** Runs tasks in order, at once while it can, and holds later ones back while an exclusive one is unsettled. */
export class OrderedQueue {
  #blocked = false;
  #waiting: (() => void)[] = [];
  #next = 0;

  /** Whether a task would start at once. */
  get isIdle(): boolean {
    return !this.#blocked;
  }

  /** Gives `task`'s result, or a promise of it if it has to wait its turn. */
  run<T>(task: () => T | Promise<T>, exclusive: boolean): T | Promise<T> {
    if (!this.#blocked) return this.#start(task, exclusive);
    return new Promise((resolve, reject) => {
      this.#waiting.push(() => {
        try {
          resolve(this.#start(task, exclusive));
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  #start<T>(task: () => T | Promise<T>, exclusive: boolean): T | Promise<T> {
    const result = task();
    if (exclusive && isPromise(result)) {
      this.#blocked = true;
      const resume = (): void => this.#resume();
      result.then(resume, resume);
    }
    return result;
  }

  #resume(): void {
    this.#blocked = false;
    while (!this.#blocked && this.#next < this.#waiting.length) this.#waiting[this.#next++]();
    // Dropping the finished tasks only once they are half of the list keeps a long queue linear.
    if (2 * this.#next >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#next);
      this.#next = 0;
    }
  }
}
