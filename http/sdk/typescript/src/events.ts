import { outage, refusal, WardrikError } from "./errors.js";
import type { Watchdog } from "./failover.js";
import type { Event } from "./types.js";

/** Seconds: over two of the pauses after which a node sends a comment. */
const longestSilence = 40;
const longestLine = 64 << 20;

/** An event, with the place just after it. */
export type StreamedEvent = Event & { cursor: string };

/** The node closed the stream on purpose. */
export class Ended extends WardrikError {
  constructor() {
    super("unavailable", "the node ended the stream");
  }
}

/** Reads server-sent events, and throws at their end. EventSource would need the token in the URL. */
export async function* readEvents(
  body: ReadableStream<Uint8Array<ArrayBuffer>>,
  cursor: string,
  watchdog: Watchdog,
  parse: (text: string) => unknown,
): AsyncGenerator<StreamedEvent> {
  const chunks = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  try {
    for (;;) {
      const chunk = await watchdog.within(longestSilence, chunks.read()).catch((cause) => Promise.reject(outage(cause)));
      if (chunk.done) throw outage("the stream broke off");
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      if (unfinished.length > longestLine) throw refusal(200, "");
      for (const line of lines) {
        if (line.startsWith("id: ")) cursor = line.slice("id: ".length);
        if (line.startsWith("data: ")) yield { ...(parse(line.slice("data: ".length)) as Event), cursor };
        if (line.startsWith(": error ")) throw refusal(0, `{"error": ${line.slice(": error ".length)}}`);
        if (line === ": end") throw new Ended();
      }
    }
  } finally {
    watchdog.end();
  }
}
