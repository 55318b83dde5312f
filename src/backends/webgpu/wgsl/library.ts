// What WGSL lacks or leaves loose, as WGSL functions. An int64 is a vec2u, low word first. A driver may assume
// that NaN never occurs, so whatever depends on one looks at the bits.

const SOURCE = /* wgsl */ `
// The same value. The compiler cannot know that p.zero is 0, so it cannot regroup arithmetic across this.
fn opaque(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ p.zero); }

fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits ^ p.zero); }

fn magnitude(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }

fn is_nan(x: f32) -> bool { return magnitude(x) > 0x7f800000u; }

fn ordered(a: f32, b: f32) -> bool { return max(magnitude(a), magnitude(b)) <= 0x7f800000u; }

// Unsigned integers in the order of the floats.
fn float_rank(x: f32) -> u32 { return bitcast<u32>(x) ^ (u32(bitcast<i32>(x) >> 31u) | 0x80000000u); }

fn min_f32(a: f32, b: f32) -> f32 { return select(b, a, is_nan(a) | (!is_nan(b) & (float_rank(a) < float_rank(b)))); }

fn max_f32(a: f32, b: f32) -> f32 { return select(b, a, is_nan(a) | (!is_nan(b) & (float_rank(b) < float_rank(a)))); }

fn significand(bits: u32) -> u32 { return (bits & 0x7fffffu) | select(0u, 0x800000u, bits >= 0x800000u); }

// A GPU's quotient may be 2.5 ulp off, so that floor(6 / 3) is 1. An exact integer remainder rounds it correctly.
fn div_f32(a: f32, b: f32) -> f32 {
  let exponents = vec2i(vec2u(magnitude(a), magnitude(b)) >> vec2u(23u));
  let divisor = significand(magnitude(b));
  let scale = u32(significand(magnitude(a)) < divisor);
  let dividend = significand(magnitude(a)) << scale;
  let exponent = exponents.x - exponents.y + 126 - i32(scale);
  let inverse = 1.0 / f32(divisor);
  var quotient = u32(f32(dividend) * inverse * 8388608.0);
  quotient += u32(i32(round(f32(i32((dividend << 23u) - quotient * divisor)) * inverse)));
  let twice_left = 2 * i32((dividend << 23u) - quotient * divisor);
  quotient += u32(twice_left > i32(divisor)) - u32(twice_left < -i32(divisor));
  let sign = (bitcast<u32>(a) ^ bitcast<u32>(b)) & 0x80000000u;
  let rounded = bitcast<f32>(sign | min((u32(min(exponent, 255)) << 23u) + quotient, 0x7f800000u));
  // A GPU multiplies by the reciprocal, which for a huge divisor it flushes to 0.
  let stays_infinite = (magnitude(a) == 0x7f800000u) & (exponents.y < 255);
  let special = select(opaque(a) / opaque(b), from_bits(sign | 0x7f800000u), stays_infinite);
  return select(special, rounded, all((exponents > vec2i(0)) & (exponents < vec2i(255))) & (exponent >= 0));
}

// Inside a function, a quotient need only be about as good as a product. One step of Newton's method sees to that, and
// makes x / x exactly 1, at a third of the cost. It spoils zeros and infinities, which are right already.
fn quick_div_f32(a: f32, b: f32) -> f32 {
  let shrink = select(1.0, 0.25, abs(b) > 0x1p126f);
  let dividend = opaque(a * shrink);
  let divisor = opaque(b * shrink);
  let rough = dividend / divisor;
  let refined = fma(fma(-rough, divisor, dividend), 1.0 / divisor, rough);
  return select(rough, refined, magnitude(refined) - 1u < 0x7f7fffffu);
}

// A GPU's root is as loose as its quotient, and is mended in the same way.
fn sqrt_f32(x: f32) -> f32 {
  let bits = bitcast<u32>(x);
  let exponent = bits >> 23u;
  let square = significand(bits) << (~exponent & 1u);
  let guess = sqrt(f32(square) * 8388608.0);
  var root = u32(guess);
  root += u32(i32(round(f32(i32((square << 23u) - root * root)) * (0.5 / guess))));
  let left = i32((square << 23u) - root * root);
  root += u32(left > i32(root)) - u32(left <= -i32(root));
  let rounded = bitcast<f32>((((exponent + 125u) >> 1u) << 23u) + root);
  let special = select(select(sqrt(x), from_bits(0x7fc00000u), x < 0.0), x, is_nan(x) | (bits == 0x7f800000u));
  return select(special, rounded, (exponent > 0u) & (exponent < 255u));
}

// Long division on the significands, eight bits a step, which is exact.
fn rem_f32(a: f32, b: f32) -> f32 {
  let x = magnitude(a);
  let y = magnitude(b);
  if (y == 0u || x >= 0x7f800000u || y > 0x7f800000u) { return from_bits(0x7fc00000u); }
  if (x < y) { return a; }
  let exponent = max(y >> 23u, 1u);
  var left = significand(x) % significand(y);
  for (var gap = max(x >> 23u, 1u) - exponent; gap > 0u; gap -= min(gap, 8u)) {
    left = (left << min(gap, 8u)) % significand(y);
  }
  let shift = min(countLeadingZeros(left) - 8u, exponent - 1u);
  let bits = select(((exponent - 1u - shift) << 23u) + (left << shift), 0u, left == 0u);
  return bitcast<f32>(bits | (bitcast<u32>(a) & 0x80000000u));
}

fn f32_to_i32(x: f32) -> i32 {
  let limit = 0x7fffffff ^ (bitcast<i32>(x) >> 31u);
  return select(select(limit, 0, is_nan(x)), i32(x), magnitude(x) < 0x4f000000u);
}

fn mul_high(a: u32, b: u32) -> u32 {
  let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (((a & 0xffffu) * (b >> 16u) + (middle & 0xffffu)) >> 16u);
}

fn add_i64(a: vec2u, b: vec2u) -> vec2u { return a + b + vec2u(0u, u32(a.x + b.x < a.x)); }

fn sub_i64(a: vec2u, b: vec2u) -> vec2u { return a - b - vec2u(0u, u32(a.x < b.x)); }

fn mul_i64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x * b.x, mul_high(a.x, b.x) + a.x * b.y + a.y * b.x); }

fn lt_u64(a: vec2u, b: vec2u) -> bool { return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x)); }

fn lt_i64(a: vec2u, b: vec2u) -> bool { return (i32(a.y) < i32(b.y)) | ((a.y == b.y) & (a.x < b.x)); }

// a, negated if the top bit of sign is set.
fn signed_i64(a: vec2u, sign: u32) -> vec2u { return select(a, sub_i64(vec2u(), a), i32(sign) < 0); }

fn shl_i64(a: vec2u, n: u32) -> vec2u {
  let s = n & 31u;
  return select(vec2u(a.x << s, (a.y << s) | ((a.x >> 1u) >> (31u - s))), vec2u(0u, a.x << s), (n & 32u) != 0u);
}

fn shr_u64(a: vec2u, n: u32) -> vec2u {
  let s = n & 31u;
  return select(vec2u((a.x >> s) | ((a.y << 1u) << (31u - s)), a.y >> s), vec2u(a.y >> s, 0u), (n & 32u) != 0u);
}

fn shr_i64(a: vec2u, n: u32) -> vec2u {
  let sign = vec2u(u32(i32(a.y) >> 31u));
  return shr_u64(a ^ sign, n) ^ sign;
}

fn bit_length(a: vec2u) -> u32 { return select(64u - countLeadingZeros(a.y), 32u - countLeadingZeros(a.x), a.y == 0u); }

// The quotient in xy and the remainder in zw.
fn divide_i64(a: vec2u, b: vec2u) -> vec4u {
  let divisor = signed_i64(b, b.y);
  var left = signed_i64(a, a.y);
  var quotient = vec2u();
  if (all(divisor == vec2u())) { return vec4u(); }
  if ((left.y | divisor.y) == 0u) {
    quotient.x = left.x / divisor.x;
    left.x %= divisor.x;
  } else {
    for (var bit = i32(bit_length(left)) - i32(bit_length(divisor)); bit >= 0; bit--) {
      let multiple = shl_i64(divisor, u32(bit));
      let fits = !lt_u64(left, multiple);
      left = select(left, sub_i64(left, multiple), fits);
      quotient = shl_i64(quotient, 1u) | vec2u(u32(fits), 0u);
    }
  }
  return vec4u(signed_i64(quotient, a.y ^ b.y), signed_i64(left, a.y));
}

// Rounds half to even by hand, since a driver may convert a wide integer to either neighbour.
fn i64_to_f32(a: vec2u) -> f32 {
  let size = signed_i64(a, a.y);
  let length = bit_length(size);
  let top = shl_i64(size, 64u - length);
  let digits = top.y >> 8u;
  let rounded = digits + u32(((top.y & 0xffu) | u32(top.x != 0u) | (digits & 1u)) > 0x80u);
  return bitcast<f32>(select(((length + 125u) << 23u) + rounded, 0u, length == 0u) | (a.y & 0x80000000u));
}

fn f32_to_i64(x: f32) -> vec2u {
  let exponent = magnitude(x) >> 23u;
  let digits = vec2u(significand(magnitude(x)), 0u);
  let size = select(shl_i64(digits, exponent - 150u), shr_u64(digits, min(150u - exponent, 31u)), exponent < 150u);
  let limit = vec2u(0xffffffffu, 0x7fffffffu) ^ vec2u(u32(bitcast<i32>(x) >> 31u));
  return select(select(limit, vec2u(), is_nan(x)), signed_i64(size, bitcast<u32>(x)), exponent < 190u);
}
`;

const FUNCTIONS = new Map(
  SOURCE.split("\n\n").map((text) => [/^fn (\w+)/m.exec(text)?.[1], text.replace(/^\/\/.*\n/gm, "")]),
);

/** The definitions of the functions above that `code` calls, directly or through each other. */
export function libraryFor(code: string): string {
  const texts = new Set([code]);
  for (const text of texts) {
    for (const [, name] of text.matchAll(/(\w+)\(/g)) texts.add(FUNCTIONS.get(name) ?? code);
  }
  return [...texts].slice(1).join("\n");
}
