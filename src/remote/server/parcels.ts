// Data from one worker to another, over NATS. Each parcel is a request of its own, outside the sessions' links.

import type { NatsConnection } from "@nats-io/nats-core";
import type { Parcel } from "../messages.js";
import { PATIENCE_MILLISECONDS, pause, SUBJECTS } from "../nats.js";

/** The landing and the start, as little-endian uint32, come before the data. */
const HEADER_BYTES = 8;
const RETRY_MILLISECONDS = 100;

/** Whether `parcel` got to the session at `address`. It tries again, since either end may be changing servers. */
export async function sendParcel(
  connection: NatsConnection,
  address: string,
  { landing, start, bytes }: Parcel,
): Promise<boolean> {
  const packet = Buffer.allocUnsafe(HEADER_BYTES + bytes.length);
  packet.writeUInt32LE(landing, 0);
  packet.writeUInt32LE(start, 4);
  packet.set(bytes, HEADER_BYTES);
  for (const deadline = performance.now() + 2 * PATIENCE_MILLISECONDS; performance.now() < deadline; ) {
    try {
      await connection.request(SUBJECTS.parcels(address), packet, { timeout: PATIENCE_MILLISECONDS });
      return true;
    } catch {
      await pause(RETRY_MILLISECONDS);
    }
  }
  return false;
}

/** Passes on the parcels for `session`. One may come twice. */
export function takeParcels(connection: NatsConnection, session: string, take: (parcel: Parcel) => void): void {
  connection.subscribe(SUBJECTS.parcels(session), {
    callback(error, message) {
      if (error || message.data.length < HEADER_BYTES) return;
      const { data } = message;
      const view = new DataView(data.buffer, data.byteOffset);
      take({ landing: view.getUint32(0, true), start: view.getUint32(4, true), bytes: data.subarray(HEADER_BYTES) });
      // It need not have landed: whatever the master sends on hearing of it reaches the thread later.
      message.respond();
    },
  });
}
