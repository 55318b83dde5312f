// Follows a typed chain of calls. The text is parsed, never run: a name must be on the list, and arguments are data.

import * as sw from "stridewise";
import { parseArguments } from "./arguments.js";

/** The calls that a chain may make, each with arguments to start from. */
export const CALLS = new Map<keyof sw.Tensor, string>([
  ["slice", '("::2")'],
  ["narrow", "(0, 0, 2)"],
  ["select", "(0, -1)"],
  ["diagonal", "()"],
  ["T", ""],
  ["transpose", "(0, -1)"],
  ["permute", "([1, 0])"],
  ["movedim", "(0, -1)"],
  ["flip", "(-1)"],
  ["unfold", "(-1, 2, 1)"],
  ["expand", "([2, -1, -1])"],
  ["unsqueeze", "(0)"],
  ["squeeze", "()"],
  ["unflatten", "(0, [2, -1])"],
  ["splitDim", "(0, 2)"],
  ["mergeDim", "(0)"],
  ["view", "([2, 2, -1])"],
  ["reshape", "([2, -1])"],
  ["flatten", "()"],
  ["contiguous", "()"],
  ["asStrided", "([3, 3], [2, 5], 1)"],
]);

/** As many as can be drawn. */
const MOST_CELLS = 1024;

/** The tensor that one call gave, as plain data. */
export interface Step {
  readonly call: string;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;
  /** Whether it has a storage of its own, and not that of the step before. */
  readonly isNew: boolean;
  /** The values of the whole storage. */
  readonly elements: readonly number[];
  /** The element that each cell lies on, in row-major order. */
  readonly addresses: readonly number[];
}

function describe(call: string, tensor: sw.Tensor, before?: sw.Tensor): Step {
  const { shape, strides, offset, storage, numel } = tensor;
  if (numel > MOST_CELLS) throw new Error(`${call} has ${numel} cells, and this page draws at most ${MOST_CELLS}`);
  const numbers = (x: sw.Tensor): number[] => x.flatten().toArray() as number[];
  const elements = numbers(tensor.asStrided([storage.length], [1], 0));
  const addresses = numbers(count(storage.length).asStrided(shape, strides, offset));
  return { call, shape, strides, offset, isNew: storage !== before?.storage, elements, addresses };
}

function count(length: number): sw.Tensor {
  return sw.arange(0, length, 1, { backend: "cpu" });
}

function apply(tensor: sw.Tensor, name: keyof sw.Tensor, argumentList: string | undefined): sw.Tensor {
  if (!CALLS.has(name)) throw new Error(`${String(name)} is not one of the calls listed below`);
  const member = tensor[name];
  if (member instanceof sw.Tensor && argumentList === undefined) return member;
  if (typeof member !== "function" || argumentList === undefined) {
    throw new Error(`write it like .${String(name)}${CALLS.get(name)}`);
  }
  return Reflect.apply(member, tensor, parseArguments(String(name), argumentList));
}

function* stepsOf(text: string): Generator<Step> {
  const start = /^\s*(sw\.arange\((\d+)\))/.exec(text);
  if (start === null || Number(start[2]) > MOST_CELLS) {
    throw new Error(`start with sw.arange(n), where n is at most ${MOST_CELLS}`);
  }
  let tensor = count(Number(start[2]));
  yield describe(start[1], tensor);
  for (let rest = text.slice(start[0].length).trim(); rest !== "" && rest !== ";"; ) {
    // The arguments may hold inner parentheses, so that a Python tuple gets an error of its own.
    const call = /^\.(\w+)(?:\(((?:[^()]|\([^()]*\))*)\)|(?![\w(]))/.exec(rest);
    if (call === null) {
      const [line] = rest.split("\n");
      const isUnclosed = /^\.\w+\(/.test(rest);
      throw new Error(isUnclosed ? `a ) is missing in ${line}` : `expected a call such as .flip(0), but found ${line}`);
    }
    const before = tensor;
    tensor = apply(before, call[1] as keyof sw.Tensor, call[2]);
    yield describe(call[0], tensor, before);
    rest = rest.slice(call[0].length).trim();
  }
}

/** The steps of `text` as far as they are right, and what is wrong with the next. */
export function follow(text: string): { steps: Step[]; error: string } {
  const steps: Step[] = [];
  try {
    sw.scope(() => {
      for (const step of stepsOf(text)) steps.push(step);
    });
    return { steps, error: "" };
  } catch (error) {
    return { steps, error: `Step ${steps.length + 1}: ${(error as Error).message}` };
  }
}
