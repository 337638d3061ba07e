import { RunError } from "./errors.js";
import type { StreamedEvent } from "./events.js";
import { Operations } from "./operations.js";
import { TextWriter } from "./text.js";
import { type CallOptions, identify, type Request, segment } from "./transport.js";
import type { Ask, Reply } from "./types.js";

/** Seconds that one request waits, so that a node which falls silent is soon left. */
const longPoll = 30;
/** Seconds: within the day for which a message's ID is remembered. */
const longestWait = 23 * 3600;

const runEnds = ["wardrik.run.completed", "wardrik.run.failed", "wardrik.run.cancelled"];

/** A message's text, or all its fields. */
export type Message = string | Ask;
export type ReplyOptions = CallOptions & { conversation?: string };
type FollowOptions = CallOptions & { after?: string; types?: string[] };

const asked = (message: Message) => identify<Ask>(typeof message === "string" ? { content: message } : message);

/** A client of a Wardrik cluster. It moves to another node when one fails, and no message is then doubled. */
export class Client extends Operations {
  /**
   * Sends a message and waits for its answer, for timeout seconds: 600 by default. A run that waits on a person is
   * no error: its status is waiting, or queued. One that fails, is cancelled or takes longer throws a RunError.
   */
  async reply(agent: string, message: Message, options: ReplyOptions & { timeout?: number } = {}): Promise<Reply> {
    const ask = asked(message);
    const deadline = Date.now() + Math.min(options.timeout ?? 600, longestWait) * 1000;
    for (;;) {
      const timeout = Math.max(Math.min((deadline - Date.now()) / 1000, longPoll), 0.001);
      const reply = await this.agent.reply(agent, { ...ask, timeout }, options);
      if (reply.status === "failed") throw new RunError(reply.error?.type ?? "failed", reply.error?.message ?? "", reply);
      if (reply.status === "cancelled") throw new RunError("cancelled", "the run was cancelled", reply);
      if (reply.status !== "running") return reply;
      if (Date.now() >= deadline) throw new RunError("timeout", "no answer came in time; the run goes on", reply);
    }
  }

  /** Sends a message, and yields its answer's text as it is written, until the run ends or waits on a person. */
  async *stream(agent: string, message: Message, options: ReplyOptions = {}): AsyncGenerator<string> {
    const writer = new TextWriter();
    for await (const event of this.replyEvents(agent, message, options)) {
      const text = writer.take(event);
      if (text) yield text;
    }
  }

  /** Sends a message, and yields the events of its run until that ends or waits on a person. */
  async *replyEvents(agent: string, message: Message, options: ReplyOptions = {}): AsyncGenerator<StreamedEvent> {
    const { conversation, signal } = options;
    const [ask, path] = [asked(message), `/v1/agents/${segment(agent)}`];
    let [after, run, inLog] = ["", "", false];
    // The reply route always starts from the message. So after a break this goes on in the log, and picks the run out.
    const next = (): Request => {
      inLog = after !== "";
      // With the message named, the node ends the stream if the run has parked already.
      const header = { "Wardrik-Message": ask.id };
      if (inLog) return { method: "GET", path: `${path}/events`, query: { conversation, after }, header };
      return { method: "POST", path: `${path}/reply`, query: { conversation }, json: { ...ask, timeout: longestWait } };
    };
    for await (const event of this.resume(next, true, signal)) {
      after = event.cursor;
      if (event.type === "wardrik.run.started" && event.data.run?.message_ids?.includes(ask.id)) run = event.data.run.id;
      const ours = event.traceparent.split("-")[1] === run;
      if (ours || !inLog) yield event;
      if ((ours && runEnds.includes(event.type)) || (inLog && event.type === "wardrik.run.interrupted")) return;
    }
  }

  /** Yields a conversation's events after a cursor or, without one, from now on. It resumes on any node. */
  async *follow(agent: string, options: FollowOptions & ReplyOptions = {}): AsyncGenerator<StreamedEvent> {
    const { conversation, types, signal } = options;
    const after = options.after ?? (await this.agent.timeline(agent, { conversation, limit: 1, signal })).cursor;
    yield* this.#follow(`/v1/agents/${segment(agent)}/events`, { conversation, types, after }, signal);
  }

  /** Is follow for the stored events of many agents, in the order of their commits. */
  async *followAll(
    options: FollowOptions & { agents?: string[]; resources?: string[] } = {},
  ): AsyncGenerator<StreamedEvent> {
    const { agents, resources, types, signal } = options;
    const after = options.after ?? (await this.events.head({ signal })).cursor;
    yield* this.#follow("/v1/events", { agents, resources, types, after }, signal);
  }

  async *#follow(path: string, query: NonNullable<Request["query"]>, signal?: AbortSignal) {
    for await (const event of this.resume(() => ({ method: "GET", path, query }), false, signal)) {
      query.after = event.cursor;
      yield event;
    }
  }
}
