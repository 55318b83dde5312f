// Changing the tensors that a module or an optimizer holds, while they stay the same objects.

import { noGrad } from "../autograd/backward.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { Owner } from "../core/lifetime.js";
import { scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import * as arg from "../ops/framework/parsers.js";

const OP = "loadStateDict";

/**
 * Tensors by name.
 * @category Modules
 */
export type StateDict = Record<string, Tensor>;

/**
 * The options of {@link Module.loadStateDict}.
 * @category Options
 */
export interface LoadOptions {
  /** If false, missing and extra entries are only listed in the result. */
  readonly strict?: boolean | undefined;
  /** Whether to share the entries' memory and take their dtypes, rather than to copy their values. */
  readonly assign?: boolean | undefined;
}

/**
 * The names that only the module has, and those that only the state dict has.
 * @category Modules
 */
export interface Unmatched {
  readonly missingKeys: string[];
  readonly unexpectedKeys: string[];
}

const OPTIONS = { strict: arg.optional(arg.flag, true), assign: arg.optional(arg.flag, false) };

/** Sets `.grad` to `null`. That alone would leave the old gradient to a scope, and a training loop may have none. */
export function dropGradient(parameter: Tensor): void {
  const { grad } = parameter;
  const isOwn = grad?.owner === Owner.leaf;
  parameter.grad = null;
  if (isOwn) grad.dispose();
}

/** Makes `target` a view of what `source` views, and a leaf again if it was one. */
export function adopt(target: Tensor, source: Tensor, grad?: Tensor): void {
  const { storage, layout } = source;
  const { requiresGrad } = target;
  dropGradient(target);
  target.becomeLike({ storage, layout, family: undefined, edge: undefined });
  if (requiresGrad) target.requiresGrad_().grad = grad?.detach() ?? null;
}

export function checkStateDict(state: unknown): Readonly<StateDict> {
  if (arg.isOptions(state)) return state as StateDict;
  throw new TensorError(OP, `expected tensors by name, but got ${show(state)}; pass what stateDict or a reader gave`);
}

/** Why the entry `name` cannot fill `target`, if it cannot. */
export function mismatchOf(name: string, entry: unknown, target: Tensor): string[] {
  const source = checkAnyTensor(OP, show(name), entry);
  const fits =
    source.isSameSizeAs(target.checkAny(OP)) &&
    isFloat(source.dtype) === isFloat(target.dtype) &&
    source.isComplex() === target.isComplex();
  if (fits && source.storage.device === target.storage.device) return [];
  return [`${JSON.stringify(name)} is ${source.summary}, but should be ${target.summary}`];
}

/** Refuses a state dict, if there is anything to say against it. */
export function checkMatch({ missingKeys, unexpectedKeys }: Unmatched, mismatches: readonly string[]): void {
  const list = (names: string[], verb: string): string[] =>
    names.length === 0 ? [] : [`${verb} ${names.map((name) => JSON.stringify(name)).join(", ")}`];
  const causes = [...list(missingKeys, "it lacks"), ...list(unexpectedKeys, "it has the unexpected"), ...mismatches];
  if (causes.length === 0) return;
  throw new TensorError(
    OP,
    `${causes.join(", and ")}; give a state dict with the same names and shapes, on the same backend`,
  );
}

/** Fills each of `targets` from the entry of its name, or else changes none. */
export function loadInto(targets: ReadonlyMap<string, Tensor>, given: unknown, options: unknown): Unmatched {
  const { strict, assign } = arg.parseOptions(OP, OPTIONS, options);
  const state = checkStateDict(given);
  const found = [...targets].filter(([name]) => Object.hasOwn(state, name));
  const filled = new Map(found.map(([name, target]) => [target, state[name]]));
  // PyTorch too does without the count of a batch norm, which many checkpoints leave out.
  const isMissing = ([name, target]: [string, Tensor]): boolean =>
    !filled.has(target) && !name.endsWith("num_batches_tracked");
  const unmatched = {
    missingKeys: [...targets].filter(isMissing).map(([name]) => name),
    unexpectedKeys: Object.keys(state).filter((name) => !targets.has(name)),
  };
  const mismatches = found.flatMap(([name, target]) => mismatchOf(name, state[name], target));
  checkMatch(strict ? unmatched : { missingKeys: [], unexpectedKeys: [] }, mismatches);

  const written = new Set([...filled.keys()].map(({ storage }) => storage));
  const read = (source: Tensor): Tensor => (written.has(source.storage) ? source.clone() : source.detach());
  noGrad(() =>
    scope(() => {
      // An entry may be a view of another's target, so all are read before any is written.
      const pairs = [...filled].map(([target, source]) => [target, read(source)]);
      for (const [target, source] of pairs) {
        if (assign) adopt(target, source);
        else target.copy_(source);
      }
    }),
  );
  return unmatched;
}
