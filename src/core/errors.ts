/**
 * Every refusal in the library. The message reads `[operation] cause; remedy`.
 *
 * @example
 * ```ts
 * try {
 *   sw.ones([2, 3]).mm(sw.ones([4, 5]));
 * } catch (error) {
 *   if (error instanceof sw.TensorError) console.log(error.operation); // "mm"
 * }
 * ```
 * @category Errors
 */
export class TensorError extends Error {
  /** @internal Node prints the name of an uncaught error's class, which minifiers would otherwise change. */
  static override readonly name: string = "TensorError";
  override name = "TensorError";
  /** The operation that refused. */
  readonly operation: string;
  /** The message without the operation's name. */
  readonly reason: string;

  constructor(operation: string, reason: string, options?: ErrorOptions) {
    super(`[${operation}] ${reason}`, options);
    this.operation = operation;
    this.reason = reason;
  }
}

const SHOWN_ITEMS = 20;
const SHOWN_CHARACTERS = 60;

/** Any value as it should read in an error message: short, and with shapes as `[2, 3]`. */
export function show(value: unknown, depth = 0): string {
  if (Array.isArray(value)) {
    if (depth > 1) return "[…]";
    const items = value.slice(0, SHOWN_ITEMS).map((item) => show(item, depth + 1));
    return `[${items.join(", ")}${value.length > SHOWN_ITEMS ? ", …" : ""}]`;
  }
  if (typeof value === "string") return JSON.stringify(value.slice(0, SHOWN_CHARACTERS));
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  const tag = (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] ?? "object";
  return `${/^[aeio]/i.test(tag) ? "an" : "a"} ${tag}`;
}

/**
 * The message of whatever was thrown.
 * @example
 * ```ts
 * import { messageOf } from "stridewise/plugin";
 *
 * console.log(messageOf(new Error("no adapter"))); // "no adapter"
 * ```
 * @category Helpers
 */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Like {@link messageOf}, without the name of an operation. */
export function reasonOf(thrown: unknown): string {
  return thrown instanceof TensorError ? thrown.reason : messageOf(thrown);
}

/** `thrown`, renamed if it is a refusal by one of the operations that `op` is made of, which the user did not call. */
export function asErrorOf(op: string, thrown: unknown): unknown {
  const isForeign = thrown instanceof TensorError && thrown.operation !== op;
  return isForeign ? new TensorError(op, thrown.reason, { cause: thrown }) : thrown;
}
