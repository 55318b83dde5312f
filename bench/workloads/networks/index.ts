// Whole models with random weights, which onnxruntime gets as constants to fold and pack.

import type { Size } from "../random.js";
import { inGroup, type Workload } from "../workload.js";
import { decoder } from "./decoder.js";
import { encoder } from "./encoder.js";
import { mobilenet } from "./mobilenet.js";

export const networks = (size: Size): Workload[] =>
  inGroup("networks", [
    decoder({ layers: 30, vocabulary: size(49_152), context: size(128) }),
    encoder(size(128)),
    mobilenet(size(224)),
  ]);
