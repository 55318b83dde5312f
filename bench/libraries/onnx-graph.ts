// Writes the small ONNX models that onnxruntime runs. A value is known by its name.

import proto, { type onnx as Onnx } from "onnx-proto";
import type { Input } from "../workloads/random.js";

const { ModelProto, AttributeProto, TensorProto } = proto.onnx;
const { INT, INTS, STRING } = AttributeProto.AttributeType;
const { FLOAT, DOUBLE, INT32, INT64, UINT8 } = TensorProto.DataType;
const ELEMENT_TYPES = { float32: FLOAT, float64: DOUBLE, int32: INT32, uint8: UINT8 };

type Attribute = number | number[] | string;

function attribute([name, value]: [string, Attribute]): Onnx.IAttributeProto {
  if (typeof value === "string") return { name, type: STRING, s: new TextEncoder().encode(value) };
  return Array.isArray(value) ? { name, type: INTS, ints: value } : { name, type: INT, i: value };
}

export class Graph {
  readonly #nodes: Onnx.INodeProto[] = [];
  readonly #constants: Onnx.ITensorProto[] = [];

  /** Adds an operator, and names its first output. */
  node(opType: string, input: string[], attributes: Record<string, Attribute> = {}, outputs = 1): string {
    const output = Array.from({ length: outputs }, (_, i) => `node${this.#nodes.length}_${i}`);
    this.#nodes.push({ opType, input, output, attribute: Object.entries(attributes).map(attribute) });
    return output[0];
  }

  integers(values: number[]): string {
    return this.#constant({ dataType: INT64, dims: [values.length], int64Data: values });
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
    return ModelProto.encode({ irVersion: 9, opsetImport: [{ version: 20 }], graph }).finish();
  }

  #constant(tensor: Onnx.ITensorProto): string {
    const name = `constant${this.#constants.length}`;
    this.#constants.push({ ...tensor, name });
    return name;
  }
}
