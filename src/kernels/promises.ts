/**
 * Whether `value` is a promise. `instanceof` cannot tell, because Zone.js and its like replace the global `Promise`,
 * while `async` functions still give the engine's own.
 * @example
 * ```ts
 * import { isPromise } from "stridewise/plugin";
 *
 * console.log(isPromise(Promise.resolve(1)), isPromise(1)); // true false
 * ```
 * @category Helpers
 */
export function isPromise(value: unknown): value is Promise<unknown> {
  return typeof value === "object" && typeof (value as Promise<unknown> | null)?.then === "function";
}
