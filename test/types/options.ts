// Every option of every entry may be given as `undefined`, which matters under `exactOptionalPropertyTypes`.

import * as sw from "stridewise";
import type * as extend from "stridewise/extend";
import type * as fft from "stridewise/fft";
import type * as interop from "stridewise/interop";
import type * as io from "stridewise/io";
import type * as linalg from "stridewise/linalg";
import * as nn from "stridewise/nn";
import * as optim from "stridewise/optim";
import type * as remote from "stridewise/remote";
import type * as testing from "stridewise/testing";
import type * as tfjs from "stridewise/tfjs";
import type * as webgpu from "stridewise/webgpu";
import { expectTypeOf } from "vitest";
import { single } from "./support.js";

type AnyFunction = (...args: never) => unknown;

/** The optional properties of `T` that do not take `undefined`. */
type Refusing<T> = T extends sw.Scalar | string | symbol | AnyFunction | readonly unknown[] | sw.Tensor | Error
  ? never
  : {
      [K in keyof T]-?: object extends Pick<T, K> ? (Record<K, undefined> extends Pick<T, K> ? never : K) : never;
    }[Exclude<keyof T, "toString" | "toLocaleString">];

/** Every argument of a function, or of a class's constructor and methods. */
type ArgumentsOf<F> = F extends (...args: infer A) => unknown
  ? A[number]
  : F extends abstract new (
        ...args: infer A
      ) => infer Instance
    ? A[number] | ArgumentsOf<Extract<Instance[keyof Instance], AnyFunction>>
    : never;

/** Each such property among the arguments of an entry's exports, as "export: property". */
type RefusingIn<Entry> = {
  [Name in keyof Entry & string]: `${Name}: ${Refusing<ArgumentsOf<Entry[Name]>> & string}`;
}[keyof Entry & string];

declare function none<_Found extends never>(): void;

// Those left out are optional methods of a plugin or a declaration, and no options.
none<Exclude<RefusingIn<typeof sw>, `registerKernel: ${"accepts" | "run" | "launch"}`>>();
none<Exclude<RefusingIn<typeof extend>, `defineRoutine: ${"decompose" | "host"}`>>();
none<RefusingIn<typeof fft>>();
none<RefusingIn<typeof interop>>();
none<RefusingIn<typeof io>>();
none<RefusingIn<typeof linalg>>();
none<RefusingIn<typeof nn>>();
none<RefusingIn<typeof optim>>();
none<RefusingIn<typeof remote>>();
none<RefusingIn<typeof testing>>();
// The argument of `fromTfjs` is TensorFlow.js's own class.
none<Exclude<RefusingIn<typeof tfjs>, "fromTfjs: kerasMask">>();
none<RefusingIn<typeof webgpu>>();

declare const bias: sw.Tensor<"float32"> | undefined;
expectTypeOf(single.conv2d(single, { bias }).dataSync()).toEqualTypeOf<Float32Array>();
nn.linear(single, single, { bias: new nn.Linear(2, 2).bias });

// What the library hands back has every option filled in.
expectTypeOf(sw.setPrintoptions({ precision: undefined }).precision).toEqualTypeOf<number>();
for (const { lr } of new optim.SGD([single], { lr: undefined }).paramGroups) expectTypeOf(lr).toEqualTypeOf<number>();
