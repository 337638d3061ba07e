import { RunError } from "./errors.js";
import type { Event } from "./types.js";

/**
 * Turns the events of one run into the text of its messages, with a blank line between them. Text cannot be taken
 * back, so when a model call is tried again, what it repeats is left out. If it says something else, it starts afresh.
 */
export class TextWriter {
  #message = "";
  #attempt = "";
  /** The text of an earlier attempt, for as long as this one repeats it. */
  #void = "";
  #given = 0;
  #apart = false;

  /** Returns the text that an event adds. */
  take({ type, data }: Event): string {
    if (type === "wardrik.run.failed") throw new RunError(data.error?.type ?? "failed", data.error?.message ?? "");
    if (type === "wardrik.run.cancelled") throw new RunError("cancelled", "the run was cancelled");
    const completed = type === "wardrik.message.completed" && data.status === "ok";
    if (!data.message || (type !== "wardrik.message.delta" && !completed)) return "";
    this.#begin(data.message.id);
    if (!completed) return this.#add(data.delta ?? "");
    return this.#finish((data.message.parts ?? []).map((part) => (part.type === "text" && part.content) || "").join(""));
  }

  #begin(message: string): void {
    if (message === this.#message) return;
    if (this.#given > 0) this.#void = this.#attempt;
    [this.#message, this.#attempt, this.#given] = [message, "", 0];
  }

  #add(delta: string): string {
    this.#attempt += delta;
    if (this.#void) {
      if (this.#void.startsWith(this.#attempt)) return "";
      if (this.#attempt.startsWith(this.#void)) this.#given = this.#void.length;
      else this.#apart = true;
      this.#void = "";
    }
    const fresh = this.#attempt.slice(this.#given);
    this.#given = this.#attempt.length;
    if (!fresh || !this.#apart) return fresh;
    this.#apart = false;
    return `\n\n${fresh}`;
  }

  /** Returns what the deltas left out: all of it, for a reader who came late. */
  #finish(whole: string): string {
    const rest = whole.startsWith(this.#attempt) ? this.#add(whole.slice(this.#attempt.length)) : "";
    this.#apart ||= whole !== "" || this.#void !== "";
    [this.#message, this.#attempt, this.#void, this.#given] = ["", "", "", 0];
    return rest;
  }
}
