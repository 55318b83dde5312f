// What passes between the worker's process and those that it starts, one for each master.

import type { Login } from "../login.js";
import type { Offer } from "../messages.js";

/** The worker's settings. */
export interface Terms {
  readonly login: Login;
  readonly name: string;
  readonly backend: Offer["backend"];
  readonly maxMemory: number;
  readonly maxMasters: number;
  readonly leaseSeconds: number;
  readonly threads: number | undefined;
}

/** A master's request for a session. */
export interface Opening {
  /** Where to answer the request, and where to send all that follows. */
  readonly reply: string;
  readonly inbox: string;
  /** The server that the request came through. In a cluster, all those of the login may be gone by now. */
  readonly server: string;
}

/** A host is sent the terms, and reports `ready`. It is then sent one opening, and perhaps a reason to end. */
export type Order = { readonly terms: Terms } | { readonly opening: Opening } | { readonly end: string };

/** `absent` and `present` say that its master has left NATS, or is back. */
export type Report =
  { readonly kind: "ready" | "welcomed" | "absent" | "present" } | { readonly kind: "ended"; readonly reason: string };
