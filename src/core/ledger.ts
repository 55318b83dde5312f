// Counts live tensors and bytes, and learns from the garbage collector about those that nobody released.
//
// A finalizer for each storage would cost more than a tiny operation, and its records would pile up in a
// synchronous loop, where finalizers never run. So small storages share one: they all hold a cohort, and
// once the collector takes that, whatever is still on its ledger is written off.

import { noteCollected } from "../kernels/collected.js";

/** Live tensors, and the bytes of their storages. */
export interface Tally {
  tensors: number;
  bytes: number;
}

/** What the storages of one cohort still have. It must not refer to them. */
export interface Ledger extends Tally {
  /** Frees what the collector cannot. */
  cleanUp: (() => void) | undefined;
}

/** Kept alive by the storages that share its ledger. */
export interface Cohort {
  readonly ledger: Ledger;
}

const COHORT_STORAGES = 1024;
const COHORT_BYTES = 2 ** 20;

/** The totals of one device. */
export class Accounts implements Tally {
  tensors = 0;
  bytes = 0;
  #open: Cohort | undefined;
  #joined = 0;
  #least = 0;
  readonly #finalizers = new FinalizationRegistry((ledger: Ledger) => {
    this.tensors -= ledger.tensors;
    this.bytes -= ledger.bytes;
    if (ledger.cleanUp === undefined) return;
    noteCollected(ledger.bytes);
    ledger.cleanUp();
  });

  /** A cohort for one storage alone, whose `cleanUp` runs if it is collected. */
  single(cleanUp?: () => void): Cohort {
    const cohort = { ledger: { tensors: 0, bytes: 0, cleanUp } };
    this.#finalizers.register(cohort, cohort.ledger);
    return cohort;
  }

  /** The cohort that a new storage of `bytes` should join. */
  shared(bytes: number): Cohort {
    const live = this.#open?.ledger.bytes ?? 0;
    if (this.#open === undefined || (live > 0 && (++this.#joined > COHORT_STORAGES || live + bytes > COHORT_BYTES))) {
      this.#open = this.single();
      this.#joined = 0;
    }
    return this.#open;
  }

  /** Whether the live bytes are more than `bytes` above their least since this was last true. */
  hasGrownBy(bytes: number): boolean {
    const hasGrown = this.bytes > this.#least + bytes;
    if (hasGrown || this.bytes < this.#least) this.#least = this.bytes;
    return hasGrown;
  }

  /** The totals. Asking lets go of the open cohort, so that a later answer can see it collected. */
  report(): Tally {
    this.#open = undefined;
    return { tensors: this.tensors, bytes: this.bytes };
  }

  /** Adds to the totals and to `cohort`'s share of them. */
  post({ ledger }: Cohort, tensors: number, bytes: number): void {
    this.tensors += tensors;
    this.bytes += bytes;
    ledger.tensors += tensors;
    ledger.bytes += bytes;
  }
}

/** Counts the storages that a scope has left to the garbage collector, until that scope closes. */
export class Lease {
  #cohorts: Map<Accounts, Cohort> | undefined = new Map();

  post(accounts: Accounts, tensors: number, bytes: number): void {
    if (this.#cohorts === undefined) return;
    const cohort = this.#cohorts.get(accounts) ?? { ledger: { tensors: 0, bytes: 0, cleanUp: undefined } };
    this.#cohorts.set(accounts, cohort);
    accounts.post(cohort, tensors, bytes);
  }

  close(): void {
    for (const [accounts, { ledger }] of this.#cohorts ?? []) this.post(accounts, -ledger.tensors, -ledger.bytes);
    this.#cohorts = undefined;
  }
}
