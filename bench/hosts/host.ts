// A runner seen from the driver, in a process or a page of its own.

import type { Contestant, Runner } from "./runner.js";

export interface Host {
  call<Method extends keyof Runner>(method: Method, ...args: Parameters<Runner[Method]>): ReturnType<Runner[Method]>;
  close(): Promise<void>;
}

/** Where libraries run: a Node binary, or Chromium. */
export interface Runtime {
  name: string;
  open(contestant: Contestant): Promise<Host>;
  close(): Promise<void>;
}
