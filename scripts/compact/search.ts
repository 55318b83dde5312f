// Two searches for an order of pieces of code that compresses well. gzip finds a repeat only within 32 kB, and a near one
// costs less, so pieces with text in common should lie together.

/** A module or a statement. */
export interface Piece {
  readonly text: string;
  /** The indices of those that it must follow. */
  readonly needs: Set<number>;
}

const WINDOW = 2 ** 15;
const FIRST_TEMPERATURE = 25;
const LONGEST_MOVED_RUN = 16;

/** For each run of `length` characters that from two to `most` of `pieces` have, those pieces. */
function sharersOf(pieces: Piece[], length: number, most: number): number[][] {
  const holders = new Map<string, Set<number>>();
  for (const [piece, { text }] of pieces.entries()) {
    for (let at = 0; at + length <= text.length; at++) {
      const gram = text.slice(at, at + length);
      holders.set(gram, (holders.get(gram) ?? new Set<number>()).add(piece));
    }
  }
  return [...holders.values()].filter(({ size }) => size > 1 && size <= most).map((sharers) => [...sharers]);
}

/** What a repeat is worth, by its distance in steps of 64 bytes. */
const WORTH = Float32Array.from({ length: WINDOW >> 6 }, (_, step) => 1 - 0.07 * Math.log2(1 + step / 16));

function scoreOf(order: number[], lengths: number[], affinities: Float32Array[]): number {
  let score = 0;
  for (let first = 0; first < order.length; first++) {
    const affinity = affinities[order[first]];
    let gap = lengths[order[first]] >> 1;
    for (let second = first + 1; second < order.length; second++) {
      const distance = gap + (lengths[order[second]] >> 1);
      if (distance >= WINDOW) break;
      score += affinity[order[second]] * WORTH[distance >> 6];
      gap += lengths[order[second]];
    }
  }
  return score;
}

const below = (count: number): number => Math.floor(Math.random() * count);

/** Moves a run of modules earlier or later. What must stay before or after it goes along. */
function withRunMoved(order: number[], needs: Set<number>[]): number[] {
  // Moving later is moving earlier in the reversed order, where a module follows those that need it.
  const isReversed = Math.random() < 0.5;
  const mustFollow = (a: number, b: number): boolean => (isReversed ? needs[b].has(a) : needs[a].has(b));
  const list = isReversed ? order.toReversed() : order;
  const start = below(list.length);
  const end = start + 1 + below(1 + below(LONGEST_MOVED_RUN));
  const target = start - below(1 + below(start + 1));
  const [moved, passed] = [list.slice(start, end), [] as number[]];
  for (let at = start - 1; at >= target; at--) {
    (moved.some((module) => mustFollow(module, list[at])) ? moved : passed).unshift(list[at]);
  }
  const changed = list.slice(0, target).concat(moved, passed, list.slice(end));
  return isReversed ? changed.reverse() : changed;
}

/** For a few hundred large pieces: simulated annealing, over so many `moves`. */
export function anneal(pieces: Piece[], moves: number): number[] {
  const [lengths, needs] = [pieces.map(({ text }) => text.length), pieces.map(({ needs }) => needs)];
  const affinities = pieces.map(() => new Float32Array(pieces.length));
  for (const sharers of sharersOf(pieces, 6, 40)) {
    for (const a of sharers) for (const b of sharers) affinities[a][b] += 1 / (sharers.length - 1);
  }
  let order = [...pieces.keys()];
  let score = scoreOf(order, lengths, affinities);
  for (let move = 0; move < moves; move++) {
    const candidate = withRunMoved(order, needs);
    const gain = scoreOf(candidate, lengths, affinities) - score;
    if (gain > FIRST_TEMPERATURE * (1 - move / moves) * Math.log(Math.random()))
      [order, score] = [candidate, score + gain];
  }
  return order;
}

/** How many of the pieces that it most resembles a piece tries to lie beside. */
const NEIGHBOURS = 12;
/** What a move must save, since it also spreads the others. */
const LEAST_SAVING = 1;

/** What a shared run costs at `distance` from the last, where one that is out of reach costs 1. */
const costAt = (distance: number): number => (distance < WINDOW ? 0.3 + 0.04 * Math.log2((64 + distance) / 1000) : 1);

/** For thousands of small pieces: each in turn goes to the best place beside a similar one, so many `passes` over. */
export function polish(pieces: Piece[], start: number[], passes: number): number[] {
  const order = [...start];
  const shared = pieces.map((): number[][] => []);
  for (const sharers of sharersOf(pieces, 5, 100)) for (const piece of sharers) shared[piece].push(sharers);
  const middles = new Float64Array(pieces.length);

  /** What the runs of `piece` add to the cost if its middle is at `place`. */
  function costOf(piece: number, place: number): number {
    let cost = 0;
    for (const sharers of shared[piece]) {
      let [before, after] = [Infinity, Infinity];
      for (const other of sharers) {
        if (other === piece) continue;
        if (middles[other] <= place) before = Math.min(before, place - middles[other]);
        else after = Math.min(after, middles[other] - place);
      }
      cost += costAt(before) + costAt(after) - costAt(before + after);
    }
    return cost;
  }

  function neighboursOf(piece: number): number[] {
    const likeness = new Float64Array(pieces.length);
    for (const sharers of shared[piece]) for (const other of sharers) likeness[other] += 1 / sharers.length;
    return [...pieces.keys()]
      .filter((other) => other !== piece)
      .sort((a, b) => likeness[b] - likeness[a])
      .slice(0, NEIGHBOURS);
  }

  function improve(piece: number): void {
    let end = 0;
    for (const each of order) {
      middles[each] = end + pieces[each].text.length / 2;
      end += pieces[each].text.length;
    }
    const earliest = Math.max(...[...pieces[piece].needs].map((need) => middles[need]));
    const latest = Math.min(...order.filter((other) => pieces[other].needs.has(piece)).map((other) => middles[other]));
    let best = { cost: costOf(piece, middles[piece]) - LEAST_SAVING, neighbour: piece, side: 0 };
    for (const neighbour of neighboursOf(piece)) {
      for (const side of [-1, 1]) {
        if (middles[neighbour] + side < earliest || middles[neighbour] + side > latest) continue;
        const reach = (pieces[neighbour].text.length + pieces[piece].text.length) / 2;
        const cost = costOf(piece, middles[neighbour] + side * reach);
        if (cost < best.cost) best = { cost, neighbour, side };
      }
    }
    if (best.neighbour === piece) return;
    order.splice(order.indexOf(piece), 1);
    order.splice(order.indexOf(best.neighbour) + Math.max(best.side, 0), 0, piece);
  }

  for (let pass = 0; pass < passes; pass++) for (const piece of pieces.keys()) improve(piece);
  return order;
}
