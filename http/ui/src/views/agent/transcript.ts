import { eventName, runOf } from "../../api/stream";
import type { Event, Item, RunItem, Step, TextStep, Timeline } from "../../api/types";

// The stored timeline is the truth, and is read again after each stored event.
// The stream adds only drafts: the text of an answer that is not stored yet.

export type Draft = { run: string; message: string; type: TextStep["type"]; text: string };
export type Transcript = { items: Item[]; next: string | null };

/** More than this, and the oldest go back behind "Show earlier". */
const mostItems = 1000;

const messageOf = (step: Step) => step.id.slice(0, step.id.lastIndexOf("."));
const isLive = (step: Step): step is TextStep => step.type !== "tool" && step.live;

/** The text that a timeline had from a run's owner. Its cursor is just after that. */
export function draftsOf({ items }: Timeline): Draft[] {
  return items.flatMap((item) =>
    item.kind === "run" ? item.steps.filter(isLive).map((step) => ({ run: item.id, message: messageOf(step), type: step.type, text: step.text })) : [],
  );
}

export function applyToDrafts(drafts: Draft[], event: Event): Draft[] {
  const name = eventName(event);
  const message = event.data.message?.id ?? "";
  if (name === "message.retrying" || (name === "message.completed" && event.data.status !== "ok")) {
    return drafts.filter((draft) => draft.message !== message);
  }
  if (name !== "message.delta" && name !== "reasoning.delta") return drafts;
  const type = name === "message.delta" ? "text" : "thinking";
  const delta = event.data.delta ?? "";
  const begun = drafts.find((draft) => draft.message === message && draft.type === type);
  // The answer before this one stays too, since the timeline may not have it yet.
  if (!begun) return [...drafts.slice(-3), { run: runOf(event), message, type, text: delta }];
  return drafts.map((draft) => (draft === begun ? { ...draft, text: draft.text + delta } : draft));
}

/** A run's stored steps, and then those of its drafts that are not among them. */
export function stepsOf(run: RunItem, drafts: Draft[]): Step[] {
  const stored = run.steps.filter((step) => !isLive(step));
  if (run.status !== "running") return stored;
  const unstored = drafts.filter((draft) => draft.run === run.id && !stored.some((step) => messageOf(step) === draft.message));
  return [...stored, ...unstored.map(({ message, type, text }) => ({ id: `${message}.${type}`, type, text, live: true }))];
}

/** Puts the newest page in place of what it overlaps, and keeps what came before that. */
export function withNewest(shown: Transcript, newest: Transcript): Transcript {
  const overlap = shown.items.findIndex((item) => item.id === newest.items[0]?.id);
  if (overlap < 0 || overlap > mostItems || !newest.next) return newest;
  return { items: [...shown.items.slice(0, overlap), ...newest.items], next: shown.next };
}
