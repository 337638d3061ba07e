import { parse, request } from "./http";
import type { Event } from "./types";

/** A node sends a comment every 15 s, so a longer silence is a dead connection. */
const longestSilence = 40_000;

export const eventName = (event: Event) => event.type.replace(/^wardrik\./, "");
export const runOf = (event: Event) => event.traceparent.split("-")[1] ?? "";

type Reader = { opened(): void; received(event: Event, cursor: string | undefined): void };

/** Reads server-sent events until the connection ends. EventSource would need the token in the URL. */
export async function readStream(path: string, signal: AbortSignal, reader: Reader) {
  const silent = new AbortController();
  const watch = () => setTimeout(() => silent.abort(), longestSilence);
  let watchdog = watch();
  try {
    const response = await request(path, { headers: { Accept: "text/event-stream" }, signal: AbortSignal.any([signal, silent.signal]) });
    reader.opened();
    const chunks = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    let cursor: string | undefined;
    for (let chunk = await chunks.read(); !chunk.done; chunk = await chunks.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop()!;
      for (const line of lines) {
        if (line.startsWith("id: ")) cursor = line.slice("id: ".length);
        if (line.startsWith("data: ")) reader.received(parse<Event>(line.slice("data: ".length)), cursor);
      }
    }
  } finally {
    clearTimeout(watchdog);
  }
}
