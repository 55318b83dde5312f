// The package has no types. These are the functions of `pffft.h` that the benchmark calls; pointers are byte addresses.

declare module "@echogarden/pffft-wasm/simd" {
  export interface Pffft {
    /** It is replaced when the memory grows. */
    readonly HEAPF32: Float32Array;
    _pffft_aligned_malloc(bytes: number): number;
    _pffft_aligned_free(pointer: number): void;
    _pffft_new_setup(length: number, isComplex: number): number;
    _pffft_destroy_setup(setup: number): void;
    _pffft_transform_ordered(setup: number, input: number, output: number, work: number, isBackward: number): void;
  }

  export default function load(options: { locateFile?(name: string): string }): Promise<Pffft>;
}
