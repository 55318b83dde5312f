export async function millisOf(task: () => unknown): Promise<number> {
  const begin = performance.now();
  await task();
  return performance.now() - begin;
}

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
