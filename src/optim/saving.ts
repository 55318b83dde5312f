// Plain numbers in a state dict. A file holds only tensors, and one on a GPU cannot be read at once, so each number is
// written into the name of an empty tensor, as in `state.0.step=120`. That is exact, and loading needs no wait.

import { TensorError } from "../core/errors.js";
import type { StateDict, Unmatched } from "../nn/state.js";
import { checkStateDict } from "../nn/state.js";
import { zeros } from "../ops/creation.js";

/** Plain values as entries of a state dict. Those that are undefined are left out. */
export function packPlain(entries: readonly [name: string, value: unknown][]): StateDict {
  const names = entries.flatMap(([name, value]) => (value === undefined ? [] : `${name}=${JSON.stringify(value)}`));
  return Object.fromEntries(names.map((name) => [name, zeros([0])]));
}

/** The entries of a state dict that are yet to be taken. */
export class SavedState {
  readonly #entries = new Map<string, unknown>();
  readonly #missing: string[] = [];

  constructor(given: unknown) {
    for (const [key, tensor] of Object.entries(checkStateDict(given))) {
      const [name, text] = key.split("=");
      try {
        this.#entries.set(name, text === undefined ? tensor : JSON.parse(text));
      } catch (cause) {
        throw new TensorError("loadStateDict", `${JSON.stringify(key)} holds no value; pass what stateDict gave`, {
          cause,
        });
      }
    }
  }

  /** The value under `name`, if there is one. */
  take<T>(name: string, parse: (op: string, name: string, value: unknown) => T, isRequired = true): T | undefined {
    const value = this.#entries.get(name);
    if (this.#entries.delete(name)) return parse("loadStateDict", name, value);
    if (isRequired) this.#missing.push(name);
    return undefined;
  }

  /** The names that were required in vain, and those that were not asked for. */
  get unmatched(): Unmatched {
    return { missingKeys: this.#missing, unexpectedKeys: [...this.#entries.keys()] };
  }
}
