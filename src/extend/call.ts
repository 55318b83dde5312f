// Calls a routine: finds the batch and the results' types, runs it by the best route, and records its gradient. All that
// follows from the inputs' layouts and the options is worked out once, since that costs many times what a launch does.

import { within } from "../core/context.js";
import type { Device } from "../core/device.js";
import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { checkSynchronous } from "../core/scope.js";
import { settings } from "../core/settings.js";
import type { Storage } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { BoundedCache, memoizeWeakly } from "../kernels/cache.js";
import { isHalf } from "../kernels/conversions.js";
import type { Operand } from "../kernels/kernel.js";
import type { Program } from "../kernels/program.js";
import type { Call } from "../ops/framework/call.js";
import { presentDevice, uninitialized } from "../ops/framework/fresh.js";
import * as arg from "../ops/framework/parsers.js";
import { copied, isTracked } from "../ops/framework/rules.js";
import { broadcastStrides, denseLayout, denseStrides, Layout, sameSteps } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { broadcastShapes, broadcastsTo, sameList } from "../views/shape.js";
import type { AnyRoutine, Args, ItemType } from "./declaration.js";
import { isSingle } from "./declaration.js";
import { checkDistinct, mapValues, missingRule, recordOf } from "./fields.js";
import { recordRoutine } from "./gradient.js";
import type { Route } from "./routes.js";
import { programOf, routeOf } from "./routes.js";
import { keyOf } from "./tables.js";

const MOST_PLANS = 128;

const RESULT_TYPES = recordOf<ItemType>((op, name, value) => {
  const { shape, dtype } = (value ?? {}) as Partial<ItemType>;
  return { shape: arg.shape(op, `${name}.shape`, shape), dtype: arg.dtype(op, `${name}.dtype`, dtype) };
});

const isEmpty = ({ shape }: ItemType): boolean => shape.includes(0);

function filterValues<T>(record: Args<T>, keeps: (value: T) => boolean): Args<T> {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => keeps(value)));
}

/** How an input or a result takes part in a launch. */
interface Port extends ItemType, Pick<Operand<unknown>, "strides" | "lookup"> {
  /** That of the tensor which the launch gets: the input's own, or else a dense one. */
  readonly layout: Layout;
  readonly isNew: boolean;
}

function portOf(layout: Layout, shape: Shape, dtype: DType, batch: Shape, isNew: boolean): Port {
  const outer = layout.shape.length - shape.length;
  const strides = broadcastStrides(new Layout(layout.shape.slice(0, outer), layout.strides.slice(0, outer), 0), batch);
  const lookup = shape.map((size, d) => ({ size, stride: layout.strides[outer + d] }));
  return { shape, dtype, strides, lookup, layout, isNew };
}

/** The operands of those `tensors` that have cells. */
function operandsOf(ports: Args<Port>, tensors: Args<Tensor>): Operand<Storage>[] {
  const operands: Operand<Storage>[] = [];
  for (const name in ports) {
    const [{ strides, lookup }, { storage, layout }] = [ports[name], tensors[name]];
    if (!isEmpty(ports[name])) operands.push({ buffer: storage, offset: layout.offset, strides, lookup });
  }
  return operands;
}

/** A launch, but for its tensors and scalars. */
interface LaunchPlan {
  readonly program: Program;
  readonly inputs: Args<Port>;
  readonly results: Args<Port>;
}

/** How to run the calls of a routine that differ only in their tensors' data and their scalars. It holds no tensor. */
class CallPlan {
  readonly #routine: AnyRoutine;
  readonly #options: Args;
  readonly #inputTypes: Args<ItemType>;
  readonly #resultTypes: Args<ItemType>;
  readonly #isSingle: boolean;
  readonly #launch: LaunchPlan | undefined;
  #batch: Shape = [];

  constructor(routine: AnyRoutine, inputs: Args<Tensor>, args: Args, call: Call) {
    const ranks = { ...routine.inputs, ...routine.optionalInputs };
    this.#routine = routine;
    this.#options = mapValues(routine.options ?? {}, (_, name) => args[name]);
    this.#inputTypes = mapValues(inputs, ({ shape, dtype }, name) => {
      const outer = shape.length - ranks[name];
      if (outer < 0) call.refuse(`${name} needs at least ${ranks[name]} dims, but has shape ${show(shape)}`);
      this.#batch = broadcastShapes(call.op, this.#batch, shape.slice(0, outer));
      return { shape: shape.slice(outer), dtype };
    });
    const types = { ...this.#inputTypes, ...this.#options };
    this.#resultTypes = RESULT_TYPES(
      call.op,
      "results()",
      routine.results(types, (reason) => call.refuse(reason)),
    );
    this.#isSingle = isSingle(this.#resultTypes);
    const names = Object.keys(this.#resultTypes);
    if (names.length === 0) call.refuse("results() names no result; give at least one");
    checkDistinct(call.op, [...Object.keys(args), ...names]);

    const device = presentDevice(call.op);
    const hasEmpty = Object.values({ ...this.#inputTypes, ...this.#resultTypes }).some(isEmpty);
    const route = routeOf(routine, device, types, hasEmpty);
    this.#launch = route === "decomposition" ? undefined : this.#planLaunch(route, device, inputs);
  }

  run(inputs: Args<Tensor>, args: Args, call: Call): Tensor | Args<Tensor> {
    const results = call.tracked ? this.#record(inputs, args, call) : this.#compute(inputs, args, call);
    return this.#isSingle ? results.result : results;
  }

  #planLaunch(route: Exclude<Route, "decomposition">, device: Device, given: Args<Tensor>): LaunchPlan {
    const batch = this.#batch;
    // A host function would otherwise see the bits of 16-bit floats.
    const computed = (dtype: DType): DType => (route === "host" && isHalf(dtype) ? "float32" : dtype);
    const inputs = mapValues(this.#inputTypes, ({ shape, dtype }, name) => {
      const { layout } = given[name];
      const isDense = sameSteps(shape, layout.strides.slice(layout.shape.length - shape.length), denseStrides(shape));
      const isNew =
        computed(dtype) !== dtype || (route !== "host" && !isDense && !!this.#routine.dense?.includes(name));
      return portOf(isNew ? denseLayout(layout.shape) : layout, shape, computed(dtype), batch, isNew);
    });
    const results = mapValues(this.#resultTypes, ({ shape, dtype }) =>
      portOf(denseLayout([...batch, ...shape]), shape, computed(dtype), batch, true),
    );
    const program = programOf(this.#routine, {
      route,
      backend: device.name,
      options: this.#options,
      inputs: filterValues(inputs, (port) => !isEmpty(port)),
      results: filterValues(results, (port) => !isEmpty(port)),
      empty: filterValues({ ...inputs, ...results }, isEmpty),
    });
    return { program: program as unknown as Program, inputs, results };
  }

  #record(inputs: Args<Tensor>, args: Args, call: Call): Args<Tensor> {
    const { gradient, decompose } = this.#routine;
    const flows = Object.values(this.#resultTypes).some(({ dtype }) => isFloat(dtype));
    if (flows && gradient === undefined) {
      if (decompose !== undefined) return this.#decompose(inputs, args, call);
      throw missingRule(call.op, Object.keys(inputs).find((name) => isTracked(inputs[name])) as string);
    }
    const results = within({ gradEnabled: false }, () => this.#compute(inputs, args, call));
    if (flows && gradient) recordRoutine(call.op, gradient, inputs, args, results);
    return results;
  }

  #compute(given: Args<Tensor>, args: Args, call: Call): Args<Tensor> {
    if (this.#launch === undefined) {
      const results = this.#decompose(given, args, call);
      // They are about to get a history, which must be theirs alone.
      return call.tracked ? mapValues(results, (result) => result.detach()) : results;
    }
    const { op } = call;
    const { scalars = {}, faults } = this.#routine;
    const plan = this.#launch;
    const inputs = mapValues(plan.inputs, ({ isNew, dtype }, name) =>
      isNew ? copied(op, given[name], undefined, dtype) : given[name],
    );
    const results = mapValues(plan.results, ({ layout, dtype }) => uninitialized(op, layout, dtype));
    const outputs = operandsOf(plan.results, results);
    if (outputs.length > 0) {
      call.launch({
        program: plan.program,
        shape: this.#batch,
        inputs: operandsOf(plan.inputs, inputs),
        outputs,
        scalars: Object.keys(scalars).map((name) => args[name] as number),
        faults,
      });
    }
    return mapValues(this.#resultTypes, ({ dtype }, name) =>
      results[name].dtype === dtype ? results[name] : copied(op, results[name], undefined, dtype),
    );
  }

  /** The decomposition's results, as the other routes give them: of the whole batch, row-major, and sharing nothing. */
  #decompose(inputs: Args<Tensor>, args: Args, call: Call): Args<Tensor> {
    const { op } = call;
    const given = checkSynchronous(op, this.#routine.decompose?.(args));
    const storages = new Set(Object.values(inputs).map(({ storage }) => storage));
    return mapValues(this.#resultTypes, ({ shape: core, dtype }, name) => {
      const value = this.#isSingle ? given : (given as Args | undefined)?.[name];
      const result = arg.tensor(op, `the decomposition's ${name}`, value);
      const shape = [...this.#batch, ...core];
      const hasCore = sameList(result.shape.slice(result.ndim - core.length), core);
      if (result.dtype !== dtype || !hasCore || !broadcastsTo(result.shape, shape)) {
        call.refuse(`the decomposition's ${name} is ${result.summary}, but results() says ${dtype}${show(shape)}`);
      }
      const isOwn = !storages.has(result.storage) && result.layout.contiguous && sameList(result.shape, shape);
      storages.add(result.storage);
      return isOwn ? result : copied(op, result.expand(shape));
    });
  }
}

/** The body of `routine`'s operation. */
export function callerOf(routine: AnyRoutine): (args: Args, call: Call) => Tensor | Args<Tensor> {
  const tensors = Object.keys({ ...routine.inputs, ...routine.optionalInputs });
  const options = Object.keys(routine.options ?? {});
  const plansOn = memoizeWeakly((_: Device) => new BoundedCache<string, CallPlan>(MOST_PLANS));
  return (args, call) => {
    const inputs: Record<string, Tensor> = {};
    let key = `${settings.epoch}`;
    for (const name of tensors) {
      const x = args[name] as Tensor | undefined;
      key += x === undefined ? "|" : `|${x.dtype} ${x.layout.shape} ${x.layout.strides}`;
      if (x !== undefined) inputs[name] = x;
    }
    for (const name of options) key += `|${keyOf(args[name])}`;
    const plan = plansOn(presentDevice(call.op)).obtain(key, () => new CallPlan(routine, inputs, args, call));
    return plan.run(inputs, args, call);
  };
}
