// Node's WebGPU. This is a chunk of its own, which a browser never loads.

/** The part of the package "webgpu" that is used. */
interface Dawn {
  readonly globals: object;
  create(options: string[]): GPU;
}

/** The name is a parameter so that no bundler follows it into a native add-on. The build keeps the comments. */
export function importUnbundled(name: string): Promise<Dawn> {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ name);
}
