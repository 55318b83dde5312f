/**
 * Functions of floats that stay whole in a program, so that a backend may use its own version.
 * @category Expressions
 */
export type FunctionName =
  | ("exp" | "exp2" | "expm1" | "log" | "log2" | "log10" | "log1p" | "pow" | "fmod" | "hypot")
  | ("sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2")
  | ("sinh" | "cosh" | "tanh" | "asinh" | "acosh" | "atanh")
  | ("erf" | "sigmoid" | "silu" | "gelu" | "geluTanh");
