// Casts between the four numeric types.

import type { ValueType } from "../../../plugin.js";
import type { V128 } from "../assembler/index.js";
import { f32, f32x4, f64x2, i32x4, i64, i64x2, local, shuffle, times, v128 } from "../assembler/index.js";
import type { Vector } from "./lanes.js";
import { splatConstant, truncate, widen } from "./lanes.js";

/** Each register becomes two: `convert` takes the lanes in its low half. */
function spread(vector: Vector, convert: (low: V128) => V128): Vector {
  return vector.flatMap((register) =>
    [register, shuffle(register, register, [2, 3, 2, 3])].map((r) => local(convert(r))),
  );
}

/** Each two registers become one: `convert` leaves its lanes in the low half. */
function join(vector: Vector, convert: (register: V128) => V128): Vector {
  return times(vector.length / 2, (i) => local(shuffle(convert(vector[2 * i]), convert(vector[2 * i + 1]), [0, 2])));
}

/** Both words convert exactly, so only their sum rounds. */
function int64ToFloat64(register: V128): V128 {
  const high = f64x2.convert_low_i32x4_s(shuffle(register, register, [1, 3, 1, 3]));
  const twoToThe52 = local(splatConstant(2 ** 52, "float64"));
  const low = f64x2.sub(shuffle(register, twoToThe52, [0, 5, 2, 7]), twoToThe52);
  return f64x2.add(f64x2.mul(high, splatConstant(2 ** 32, "float64")), low);
}

function float64ToInt64(register: V128): V128 {
  const [low, high] = times(2, (lane) => i64.trunc_sat_f64_s(f64x2.extract_lane(register, lane)));
  return i64x2.replace_lane(i64x2.splat(low), 1, high);
}

function int64ToFloat32(register: V128): V128 {
  const [low, high] = times(2, (lane) => f32.convert_i64_s(i64x2.extract_lane(register, lane)));
  return f32x4.replace_lane(f32x4.replace_lane(v128.zero, 0, low), 1, high);
}

/** `vector`, whose lanes hold `from`, as lanes of `to`. Neither is `bool`. */
export function cast(vector: Vector, from: ValueType, to: ValueType): Vector {
  const each = (convert: (register: V128) => V128): Vector => vector.map((register) => local(convert(register)));
  switch (`${from} ${to}`) {
    case "int32 int64":
      return widen(vector, 4 * vector.length, 4, 8, true);
    case "int32 float32":
      return each(f32x4.convert_i32x4_s);
    case "int32 float64":
      return spread(vector, f64x2.convert_low_i32x4_s);
    case "int64 int32":
      return truncate(vector, 8, 4);
    case "int64 float32":
      return join(vector, int64ToFloat32);
    case "int64 float64":
      return each(int64ToFloat64);
    case "float32 int32":
      return each(i32x4.trunc_sat_f32x4_s);
    case "float32 int64":
      return cast(cast(vector, from, "float64"), "float64", to);
    case "float32 float64":
      return spread(vector, f64x2.promote_low_f32x4);
    case "float64 int32":
      return join(vector, i32x4.trunc_sat_f64x2_s_zero);
    case "float64 int64":
      return each(float64ToInt64);
    case "float64 float32":
      return join(vector, f32x4.demote_f64x2_zero);
    default:
      return vector;
  }
}
