// MobileNetV2 on one picture. onnxruntime folds each batch norm into its convolution, and ours stay as they are written.

import type { Tensor } from "stridewise";
import type { InputSpec, OnnxRecipe, OurRecipe, Task } from "../workload.js";
import { gain, shift, specsFrom, weight } from "./weights.js";

/** The expansion, the channels, the number of blocks and the first block's stride of each stage. */
const STAGES = [
  [1, 16, 1, 1],
  [6, 24, 2, 2],
  [6, 32, 3, 2],
  [6, 64, 4, 2],
  [6, 96, 3, 1],
  [6, 160, 3, 2],
  [6, 320, 1, 1],
];
const [STEM, FEATURES, CLASSES] = [32, 1280, 1000];

/** A convolution, its batch norm, and perhaps ReLU6. */
interface Unit<T> {
  filters: T;
  norm: [weight: T, bias: T, mean: T, variance: T];
  stride: number;
  padding: number;
  groups: number;
  activates: boolean;
}

function assemble<T>(side: number, next: (spec: InputSpec) => T) {
  const unit = (from: number, to: number, { window = 1, stride = 1, groups = 1, activates = true } = {}): Unit<T> => ({
    filters: next(weight(to, from / groups, window, window)),
    norm: [next(gain(to)), next(shift(to)), next(shift(to)), next(gain(to))],
    padding: (window - 1) / 2,
    stride,
    groups,
    activates,
  });
  const picture = next({ shape: [1, 3, side, side] });
  const blocks = [{ units: [unit(3, STEM, { window: 3, stride: 2 })], isResidual: false }];
  let from = STEM;
  for (const [expansion, to, count, firstStride] of STAGES) {
    for (let i = 0; i < count; i++) {
      const [wide, stride] = [from * expansion, i === 0 ? firstStride : 1];
      const units = [
        ...(expansion > 1 ? [unit(from, wide)] : []),
        unit(wide, wide, { window: 3, stride, groups: wide }),
        unit(wide, to, { activates: false }),
      ];
      blocks.push({ units, isResidual: i > 0 });
      from = to;
    }
  }
  blocks.push({ units: [unit(from, FEATURES)], isResidual: false });
  return { picture, blocks, classifier: [next(weight(CLASSES, FEATURES)), next(shift(CLASSES))] };
}

const ours =
  (side: number): OurRecipe =>
  ({ nn }, ...inputs) => {
    const { picture, blocks, classifier } = assemble(side, () => inputs.shift() as Tensor);
    const apply = (x: Tensor, { filters, norm, activates, ...options }: Unit<Tensor>) => {
      const [weight, bias, runningMean, runningVar] = norm;
      const y = nn.batchNorm(x.conv2d(filters, options), { weight, bias, runningMean, runningVar });
      return activates ? nn.relu6(y) : y;
    };
    let x = picture;
    for (const { units, isResidual } of blocks) x = isResidual ? x.add(units.reduce(apply, x)) : units.reduce(apply, x);
    return nn.linear(nn.adaptiveAvgPool2d(x, 1).flatten(1), classifier[0], { bias: classifier[1] });
  };

const onnx =
  (side: number): OnnxRecipe =>
  (g, ...inputs) => {
    const { picture, blocks, classifier } = assemble(side, () => inputs.shift() as string);
    const apply = (x: string, { filters, norm, activates, stride, padding, groups }: Unit<string>) => {
      const attributes = { strides: [stride, stride], pads: Array(4).fill(padding), group: groups };
      const y = g.node("BatchNormalization", [g.node("Conv", [x, filters], attributes), ...norm]);
      return activates ? g.node("Clip", [y, g.scalar(0), g.scalar(6)]) : y;
    };
    let x = picture;
    for (const { units, isResidual } of blocks)
      x = isResidual ? g.node("Add", [x, units.reduce(apply, x)]) : units.reduce(apply, x);
    return g.node("Gemm", [g.node("Flatten", [g.node("GlobalAveragePool", [x])]), ...classifier], { transB: 1 });
  };

export const mobilenet = (side: number): Task => ({
  name: "MobileNetV2",
  inputs: specsFrom((next) => assemble(side, next)),
  stridewise: { compiled: ours(side) },
  onnx: onnx(side),
});
