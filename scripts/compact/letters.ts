// Chooses the letters of the library's local variables for gzip. A minifier deals them out in order, so the same phrase
// comes with different letters in each function. Here each variable in turn takes the letter with which the text around
// its uses most repeats what lies nearby. Nothing moves, so the source map still holds.

import type { Plugin } from "rolldown";
import { minifySync } from "rolldown/utils";
import { type Variable, variablesOf } from "./variables.js";

/** The commonest in the code first, since those take the fewest bits. */
const LETTERS = "etnriaoscludfpmhgvybxwk_";
/** What a use of a letter costs by the logarithm of its rank, where a piece of text that is new costs 1. */
const RARITY_COST = 0.4;
const GRAM_LENGTHS = [4, 6, 9];
/** About as far as gzip looks back. */
const REACH = 28_000;
const PASSES = 7;
const TABLE_BITS = 19;
/** The weight of each place in a gram's hash. It is linear, so a change of letter adds a multiple of the weights. */
const WEIGHTS = Array.from(
  { length: Math.max(...GRAM_LENGTHS) },
  (_, i) => Number(0x9e3779b1n ** BigInt(i + 1) % 2n ** 32n) | 0,
);

/** The pieces of one length in a text, and how often each occurs within a sliding window. */
class Grams {
  readonly #length: number;
  /** By where each piece starts. */
  readonly #hashes: Int32Array;
  readonly #counts = new Uint16Array(2 ** TABLE_BITS);
  #start = 0;
  #end = 0;
  /** The pieces that are lifted: where each starts, and the sum of the weights of the places that change in it. */
  readonly #starts: number[] = [];
  readonly #weights: number[] = [];

  constructor(text: string[], length: number) {
    this.#length = length;
    this.#hashes = new Int32Array(text.length);
    for (let at = 0; at < text.length; at++) {
      const code = text[at].charCodeAt(0);
      for (let i = 0; i < length && i <= at; i++) this.#hashes[at - i] += Math.imul(code, WEIGHTS[i]);
    }
  }

  /** Moves the window on. */
  slide(start: number, end: number): void {
    while (this.#end < Math.min(end, this.#hashes.length)) this.#count(this.#hashes[this.#end++], 1);
    while (this.#start < start) this.#count(this.#hashes[this.#start++], -1);
  }

  /** Takes the pieces that cover any of `places` out of the counts. */
  lift(places: number[]): void {
    const weights = new Map<number, number>();
    for (const place of places) {
      for (let i = 0; i < this.#length && i <= place; i++)
        weights.set(place - i, ((weights.get(place - i) ?? 0) + WEIGHTS[i]) | 0);
    }
    this.#starts.splice(0, Infinity, ...weights.keys());
    this.#weights.splice(0, Infinity, ...weights.values());
    this.#countLifted(0, -1);
  }

  /** How many of the lifted pieces would be new if their letter moved by `shift`. */
  novelty(shift: number): number {
    const novel = this.#countLifted(shift, 1);
    this.#countLifted(shift, -1);
    return novel;
  }

  /** Puts the lifted pieces back, with their letter moved by `shift`. */
  settle(shift: number): void {
    this.#countLifted(shift, 1);
    for (const [i, start] of this.#starts.entries()) this.#hashes[start] += Math.imul(shift, this.#weights[i]);
  }

  /** Gives how many then have a count of 1. */
  #countLifted(shift: number, change: number): number {
    let single = 0;
    for (let i = 0; i < this.#starts.length; i++) {
      const hash = this.#hashes[this.#starts[i]] + Math.imul(shift, this.#weights[i]);
      if (this.#count(hash, change) === 1) single++;
    }
    return single;
  }

  #count(hash: number, change: number): number {
    const slot = hash >>> (32 - TABLE_BITS);
    this.#counts[slot] += change;
    return this.#counts[slot];
  }
}

function takeBestLetter(variable: Variable, tables: Grams[]): void {
  const { letter: present, places, rivals } = variable;
  const taken = [...rivals].map(({ letter }) => letter);
  const shiftTo = (letter: string): number => letter.charCodeAt(0) - present.charCodeAt(0);
  for (const grams of tables) grams.lift(places);
  let least = Infinity;
  for (const letter of [present, ...LETTERS]) {
    if (letter !== present && taken.includes(letter)) continue;
    const rank = LETTERS.includes(letter) ? LETTERS.indexOf(letter) : LETTERS.length;
    let cost = RARITY_COST * places.length * Math.log2(2 + rank);
    for (const grams of tables) if (cost < least) cost += grams.novelty(shiftTo(letter));
    if (cost < least) [least, variable.letter] = [cost, letter];
  }
  for (const grams of tables) grams.settle(shiftTo(variable.letter));
}

/** Throws unless the two differ only in their variables' names. The minifier judges, since it finds scopes by itself. */
export function checkSameBindings(code: string, renamed: string): void {
  const [before, after] = [code, renamed].map((each) =>
    minifySync("chunk.js", each, { module: true, compress: false }),
  );
  if (after.errors.length === 0 && after.code === before.code) return;
  throw new Error("new letters would change what a name refers to; variables.ts knows neither `eval` nor a bare `var`");
}

export function withRepeatingLetters(code: string): string {
  const text = code.split("");
  const locals = variablesOf(code).filter(({ isRenamable }) => isRenamable);
  locals.sort((a, b) => a.places[0] - b.places[0]);
  for (let pass = 0; pass < PASSES; pass++) {
    const tables = GRAM_LENGTHS.map((length) => new Grams(text, length));
    // The first pass does not look ahead, where the minifier's choices would only confirm themselves.
    const ahead = pass === 0 ? 0 : REACH;
    for (const variable of locals) {
      const { places } = variable;
      for (const grams of tables) grams.slide(places[0] - REACH, places[places.length - 1] + 1 + ahead);
      takeBestLetter(variable, tables);
      for (const place of places) text[place] = variable.letter;
    }
  }
  const renamed = text.join("");
  checkSameBindings(code, renamed);
  return renamed;
}

export const letters: Plugin = {
  name: "letters",
  renderChunk: (code, { fileName }) =>
    fileName === "library.js" ? { code: withRepeatingLetters(code), map: null } : null,
};
