import { api, node } from "./http";
import type { Event } from "./types";

export const eventName = (event: Event) => event.type.replace(/^wardrik\./, "");
export const runOf = (event: Event) => event.traceparent.split("-")[1] ?? "";

type Reader = { opened(): void; received(event: Event, cursor: string | undefined): void };

/** Reads a stream's events, and throws when its connection ends. */
export async function readStream(path: string, signal: AbortSignal, reader: Reader) {
  const events = await api.listen(node, { method: "GET", path: `/v1/${path}` }, signal);
  reader.opened();
  for await (const { cursor, ...event } of events) reader.received(event as Event, cursor || undefined);
}
