// Gives Node the globals that TensorFlow.js expects of a browser. This is a chunk of its own, which none loads.

/** The part of the package "webgpu" that is used. */
interface Dawn {
  readonly globals: object;
  create(options: string[]): GPU;
}

/** The name is a parameter so that no bundler follows it into a native add-on. The build keeps the comments. */
export function installGlobals(name: string): Promise<void> {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ name).then(({ globals, create }: Dawn) => {
    Object.assign(globalThis, globals);
    globalThis.navigator ??= {} as Navigator;
    if (!navigator.gpu) Object.assign(navigator, { gpu: create([]) });
  });
}
