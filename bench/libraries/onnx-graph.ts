// Writes the small ONNX models that onnxruntime runs. A value is known by its name.

import proto, { type onnx as Onnx } from "onnx-proto";
import type { Input } from "../workloads/random.js";

const { ModelProto, AttributeProto, TensorProto } = proto.onnx;
const { FLOAT: FRACTION, INT, INTS, STRING } = AttributeProto.AttributeType;
const { FLOAT, DOUBLE, INT32, INT64, UINT8 } = TensorProto.DataType;
const ELEMENT_TYPES = { float32: FLOAT, float64: DOUBLE, int32: INT32, uint8: UINT8 };

type Attribute = number | number[] | string;

function attribute([name, value]: [string, Attribute]): Onnx.IAttributeProto {
  if (typeof value === "string") return { name, type: STRING, s: new TextEncoder().encode(value) };
  if (Array.isArray(value)) return { name, type: INTS, ints: value };
  return Number.isInteger(value) ? { name, type: INT, i: value } : { name, type: FRACTION, f: value };
}

export class Graph {
  readonly #nodes: Onnx.INodeProto[] = [];
  readonly #constants: Onnx.ITensorProto[] = [];

  /** Adds an operator, which may follow its domain and a dot, and names its first output. */
  node(operator: string, input: string[], attributes: Record<string, Attribute> = {}, outputs = 1): string {
    const output = Array.from({ length: outputs }, (_, i) => `node${this.#nodes.length}_${i}`);
    const [domain, opType] = operator.includes(".") ? operator.split(/\.(?=\w+$)/) : ["", operator];
    this.#nodes.push({ domain, opType, input, output, attribute: Object.entries(attributes).map(attribute) });
    return output[0];
  }

  integers(values: number[]): string {
    return this.#constant({ dataType: INT64, dims: [values.length], int64Data: values });
  }

  int32s(values: number[]): string {
    return this.#constant({ dataType: INT32, dims: [values.length], int32Data: values });
  }

  /** Makes an input part of the model, as a weight is. */
  embed({ shape, dtype, data }: Input): string {
    return this.#constant({ dataType: ELEMENT_TYPES[dtype], dims: shape, rawData: new Uint8Array(data.buffer) });
  }

  scalar(value: number): string {
    return this.#constant({ dataType: FLOAT, floatData: [value] });
  }

  slice(x: string, starts: number[], ends: number[]): string {
    return this.node("Slice", [x, this.integers(starts), this.integers(ends)]);
  }

  reshape(x: string, shape: number[]): string {
    return this.node("Reshape", [x, this.integers(shape)]);
  }

  encode(inputs: Record<string, Input>, outputs: string[]): Uint8Array {
    const input = Object.entries(inputs).map(([name, { shape, dtype }]) => ({
      name,
      type: { tensorType: { elemType: ELEMENT_TYPES[dtype], shape: { dim: shape.map((dimValue) => ({ dimValue })) } } },
    }));
    const output = outputs.map((name) => ({ name }));
    const graph = { name: "workload", node: this.#nodes, initializer: this.#constants, input, output };
    return ModelProto.encode({
      irVersion: 9,
      opsetImport: [{ version: 20 }, { domain: "com.microsoft", version: 1 }],
      graph,
    }).finish();
  }

  #constant(tensor: Onnx.ITensorProto): string {
    const name = `constant${this.#constants.length}`;
    this.#constants.push({ ...tensor, name });
    return name;
  }
}
