// A master that blocks for some seconds with a large read under way, and then says whether all is as it was.
// Given "exit" for the seconds, it exits there without closing.

import * as sw from "stridewise";
import { connect } from "stridewise/remote";

const [servers, seconds] = process.argv.slice(2);
const cluster = await connect({ servers, token: process.env.NATS_TOKEN });
await sw.setBackend(cluster.backends[0]);

const x = sw.arange(2 ** 23, { dtype: "int32" });
const reading = x.data();
await new Promise(setImmediate);
x.add_(1);
if (seconds === "exit") process.exit();
console.log("blocking");
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000 * seconds);

const isIntact =
  (await reading).every((value, i) => value === i) && (await x.data()).every((value, i) => value === i + 1);
console.log(`intact: ${isIntact}`);
await cluster.close();
