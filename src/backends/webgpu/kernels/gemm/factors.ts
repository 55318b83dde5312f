// How a product's shader reads its factors: as they are, as the windows of an image, or unpacked and scaled.

import type { Quantization, Window } from "../../../../plugin.js";
import { countOf, NONE, placesOf } from "../../../../plugin.js";
import { range, unroll } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import type { Product, ProductProgram } from "./product.js";

/** A factor, four cells at a time. Cells past its edges give any value. */
export interface Factor {
  /** Whether the four are neighbours along k, and not along the factor's side of the output. */
  readonly alongK: boolean;
  /** Statements that come once, before a thread reads windows at `side` and nowhere else. */
  setUp?(side: string): string;
  /** Statements that set `target` to the four cells from `side` and `deep` on. */
  read(target: string, side: string, deep: string): string;
}

/** The WGSL type of four of a product's sums. */
export function vectorOf({ element }: ProductProgram): string {
  return element[0].isFloat ? "vec4f" : "vec4i";
}

/** Where input `input`, which is A or moves as B does, stands at `side` along m or n, and at `deep` along k. */
function placeOf(shader: Shader, input: number, side: string, deep: string): string {
  const [m, n, k] = range(shader.rank).slice(-3);
  return shader.inputs[input].at(
    shader
      .indices()
      .with(input === 0 ? m : n, `(${side})`)
      .with(k, `(${deep})`),
  );
}

/** Whether each factor's cells are closer together along k than along its side. */
export function liesAlongK({ program, inputs }: Product): [a: boolean, b: boolean] {
  const [a, b] = [0, 1].map(
    (i) => Math.abs(inputs[i].strides.at(-1) as number) < Math.abs(inputs[i].strides.at(i - 3) as number),
  );
  return [a, b || program.quantized !== undefined];
}

/** Input `input` of a product, which is 0 for A and 1 for B. */
export function factorOf(shader: Shader, program: ProductProgram, input: number, alongK: boolean): Factor {
  if (input === 1 && program.windows) return windowsFactor(shader, program.windows);
  if (input === 1 && program.quantized) return quantizedFactor(shader, program);
  const dim = alongK ? shader.rank - 1 : shader.rank - 3 + input;
  const cells = (side: string, deep: string): string =>
    shader.inputs[input].loadFactors(placeOf(shader, input, side, deep), dim);
  return { alongK, read: (target, side, deep) => `${target} = ${vectorOf(program)}(${cells(side, deep)});` };
}

// Windows

/** How many places the window has along each dim of the image. */
export function countsOf({ program: { windows = [] }, inputs }: Product): number[] {
  return windows.map((window, d) => placesOf(window, inputs[1].lookup[d + 1].size));
}

/** Defines `channel`, and `tap0`, `tap1`… for each dim of the image, from the index `deep` along k. */
export function defineTaps(windows: readonly Window[], deep: string): string {
  const within = (d: number): number => countOf(windows.slice(d).map(({ taps }) => taps));
  return `let channel = (${deep}) / ${within(0)}u;
    ${unroll(windows, ({ taps }, d) => `let tap${d} = (${deep}) / ${within(d + 1)}u % ${taps}u;`)}`;
}

/** The image's cell under the tap that {@link defineTaps} named, for a window that starts at `corner`; 0 in the padding. */
export function cellUnder(shader: Shader, windows: readonly Window[], corner: readonly string[]): string {
  const image = shader.inputs[1];
  const coordinates = windows.map(({ dilation, before }, d) => `${corner[d]} + tap${d} * ${dilation}u - ${before}u`);
  const { inside, shift } = image.lookUp(["channel", ...coordinates]);
  return `select(0.0, ${image.load(`${image.at(shader.indices(shader.rank - 1))} + ${shift}`)}, ${inside})`;
}

/** It needs the argument `count1`, `count2`… for each dim of the image but the first. */
function windowsFactor(shader: Shader, windows: readonly Window[]): Factor {
  const corner = ({ stride }: Window, d: number): string => {
    const index = range(windows.length)
      .slice(d + 1)
      .reduce((rest, later) => `${rest} / ${shader.arg(`count${later}`)}`, "places");
    return `let corners${d} = ${d > 0 ? `${index} % ${shader.arg(`count${d}`)}` : index} * ${stride}u;`;
  };
  const cells = range(4).map((lane) =>
    cellUnder(
      shader,
      windows,
      windows.map((_, d) => `corners${d}[${lane}]`),
    ),
  );
  return {
    alongK: false,
    setUp: (side) => `let places = ${side} + vec4u(0u, 1u, 2u, 3u); ${unroll(windows, corner)}`,
    read: (target, _side, deep) => `{ ${defineTaps(windows, deep)} ${target} = vec4(${cells}); }`,
  };
}

// Quantized weights

/** `product` with the lookup axes of its words and scales as their strides along k, which then counts words or groups. */
export function withStridesAlongK(product: Product): Product {
  const { inputs, program } = product;
  const [words, scales] = [inputs[1], inputs[program.scales]].map((input) => ({
    ...input,
    strides: input.strides.with(-1, input.lookup[0].stride),
  }));
  // Without their lookup axis, the words can be bound as vectors.
  return { ...product, inputs: inputs.with(1, { ...words, lookup: NONE }).with(program.scales, scales) };
}

/** How many integers four words hold. */
export function blockOf({ bits }: Quantization): number {
  return 128 / bits;
}

/** The words of the block that holds B's cell at `side` and `deep`, and that cell's scale. */
export function blockAt(
  shader: Shader,
  program: ProductProgram,
  side: string,
  deep: string,
): [words: string, scale: string] {
  const quantized = program.quantized as Quantization;
  return [
    shader.inputs[1].loadQuad(placeOf(shader, 1, side, `(${deep}) / ${blockOf(quantized)}u * 4u`), shader.rank - 1),
    shader.inputs[program.scales].load(placeOf(shader, program.scales, side, `(${deep}) / ${quantized.group}u`)),
  ];
}

/** Field number `field` of each of four words, as floats. */
export function fieldsOf({ bits }: Quantization, words: string, field: string): string {
  return `vec4f((${words} << vec4u(${32 - bits}u - ${bits}u * ${field})) >> vec4u(${32 - bits}u))`;
}

function quantizedFactor(shader: Shader, program: ProductProgram): Factor {
  const quantized = program.quantized as Quantization;
  const read = (target: string, side: string, deep: string): string => {
    const [words, scale] = blockAt(shader, program, side, deep);
    return `${target} = ${fieldsOf(quantized, words, `((${deep}) % ${blockOf(quantized)}u / 4u)`)} * ${scale};`;
  };
  return { alongK: true, read };
}
