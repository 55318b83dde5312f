import { expect } from "vitest";
import { TensorError } from "../../src/index.js";

/** Expects `attempt` to throw a TensorError of `operation`, whose reason holds each of `mentions`. */
export function expectRefusal(operation: string, attempt: () => unknown, ...mentions: string[]): void {
  let thrown: unknown;
  try {
    attempt();
  } catch (error) {
    thrown = error;
  }
  expect(thrown, `what ${attempt} throws`).toBeInstanceOf(TensorError);
  const error = thrown as TensorError;
  expect(error.message).toBe(`[${operation}] ${error.reason}`);
  for (const mention of mentions) expect(error.reason).toContain(mention);
}
