// Scalar functions, other dtypes than float32, and making tensors.

import { add } from "../elementwise.js";
import { addmm } from "../products.js";
import { sumOver } from "../reductions.js";
import { type InputSpec, specsOf, type Task } from "../workload.js";

export function math(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  const signed: InputSpec = { shape, range: [-4, 4] };
  const positive: InputSpec = { shape, range: [0.1, 4] };
  const common = (name: "sin" | "log" | "sqrt" | "floor", operator: string, input: InputSpec): Task => ({
    name,
    inputs: [input],
    stridewise: (sw, x) => sw[name](x),
    tfjs: (tf, x) => tf[name](x),
    jax: (np, x) => np[name](x),
    numpy: (np, x) => np[name](x),
    onnx: (g, x) => g.node(operator, [x]),
  });
  return [
    common("sin", "Sin", signed),
    common("log", "Log", positive),
    common("sqrt", "Sqrt", positive),
    common("floor", "Floor", signed),
    {
      name: "sigmoid",
      inputs: [signed],
      stridewise: (sw, x) => sw.sigmoid(x),
      tfjs: (tf, x) => tf.sigmoid(x),
      jax: (np, x) => np.nn.sigmoid(x),
      onnx: (g, x) => g.node("Sigmoid", [x]),
    },
    {
      name: "erf",
      inputs: [signed],
      stridewise: (sw, x) => sw.erf(x),
      tfjs: (tf, x) => tf.erf(x),
      jax: (np, x) => np.lax.erf(x),
      onnx: (g, x) => g.node("Erf", [x]),
    },
    {
      name: "gelu",
      inputs: [signed],
      stridewise: (sw, x) => sw.gelu(x),
      jax: (np, x) => np.nn.gelu(x, { approximate: false }),
      onnx: (g, x) => g.node("Gelu", [x]),
    },
    {
      name: "pow",
      inputs: [positive, shape],
      stridewise: (sw, a, b) => sw.pow(a, b),
      tfjs: (tf, a, b) => tf.pow(a, b),
      jax: (np, a, b) => np.power(a, b),
      numpy: (np, a, b) => np.power(a, b),
      onnx: (g, a, b) => g.node("Pow", [a, b]),
    },
    {
      name: "atan2",
      inputs: [shape, shape],
      stridewise: (sw, a, b) => sw.atan2(a, b),
      tfjs: (tf, a, b) => tf.atan2(a, b),
      jax: (np, a, b) => np.atan2(a, b),
      numpy: (np, a, b) => np.arctan2(a, b),
    },
    {
      name: "where a > b",
      inputs: [shape, shape],
      compare: "equal",
      stridewise: { "in a scope": (sw, a, b) => sw.where(sw.gt(a, b), a, b) },
      tfjs: (tf, a, b) => tf.tidy(() => tf.where(tf.greater(a, b), a, b)),
      jax: (np, a, b) => np.where(np.greater(a.ref, b.ref), a, b),
      numpy: (np, a, b) => {
        using greater = np.greater(a, b);
        return np.where(greater, a, b);
      },
      onnx: (g, a, b) => g.node("Where", [g.node("Greater", [a, b]), a, b]),
    },
  ];
}

/** The same task on another dtype, less the peers that lack it. */
function retyped(task: Task, dtype: "float64" | "int32" | "uint8"): Task {
  const range: InputSpec["range"] = dtype === "float64" ? [-1, 1] : [0, 100];
  return {
    ...task,
    name: `${task.name}, ${dtype}`,
    inputs: specsOf(task).map(({ shape }) => ({ shape, dtype, range })),
    tfjs: dtype === "int32" ? task.tfjs : undefined,
    jax: dtype === "uint8" ? undefined : task.jax,
  };
}

export function dtypes(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  return [
    retyped(add("add", shape), "float64"),
    retyped(add("add", shape), "int32"),
    retyped(add("add", shape), "uint8"),
    retyped(sumOver("sum over dim 1", shape, 1), "float64"),
    retyped(sumOver("sum over dim 1", shape, 1), "int32"),
    retyped(addmm("addmm", rows, Math.min(rows, columns, 64), columns), "float64"),
    {
      name: "uint8 to float32",
      inputs: [{ shape, dtype: "uint8", range: [0, 256] }],
      compare: "equal",
      stridewise: (_, x) => x.astype("float32"),
      numpy: (_, x) => x.astype("float32"),
      onnx: (g, x) => g.node("Cast", [x], { to: 1 }),
    },
  ];
}

export function making(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  const values = new Float32Array(rows * columns).map((_, i) => i);
  // The input only gives the shape, and jax-js something to derive its key from at run time.
  return [
    {
      name: "rand",
      inputs: [shape],
      compare: "moments",
      stridewise: (sw) => sw.rand(shape),
      tfjs: (tf) => tf.randomUniform(shape),
      numpy: (np) => np.random.random(shape), // It draws float64 only.
      jax: (np, x) => np.random.uniform(np.random.key(x.slice(0, 0).astype(np.uint32)), shape),
      onnx: (g, x) => g.node("RandomUniformLike", [x]),
    },
    {
      name: "randn",
      inputs: [shape],
      compare: "moments",
      stridewise: (sw) => sw.randn(shape),
      tfjs: (tf) => tf.randomNormal(shape),
      numpy: (np) => np.random.standard_normal(shape),
      jax: (np, x) => np.random.normal(np.random.key(x.slice(0, 0).astype(np.uint32)), shape),
      onnx: (g, x) => g.node("RandomNormalLike", [x]),
    },
    {
      name: "tensor from a typed array",
      inputs: [shape],
      compare: "equal",
      // Nothing is left to compute, and under `jit` the array would be made only once.
      view: true,
      stridewise: (sw) => sw.tensor(values, { shape }),
      tfjs: (tf) => tf.tensor(values, shape),
      jax: (np, x) => {
        x.dispose();
        return np.array(values, { shape });
      },
      numpy: (np) => {
        const array = np.empty(shape, "float32");
        (array.data as Float32Array).set(values);
        return array;
      },
    },
  ];
}
