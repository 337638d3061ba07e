import { Store, useStore } from "./store";

/** The readers that are trying again, and why. */
export const outages = new Store(new Map<object, string>());

/** Whether what is shown may be out of date. */
export const useStale = () => useStore(outages).size > 0;

export function reportOutage(reader: object, why?: string) {
  if (outages.value.get(reader) === why) return;
  const all = new Map(outages.value);
  if (why) all.set(reader, why);
  else all.delete(reader);
  outages.set(all);
}

/** A hidden tab reads nothing: a browser has only six connections to a host. */
export const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

/** Counts the changes that the page knows of. Each makes everything on it load again. */
export const changes = new Store(0);
export const noteChange = () => changes.set(changes.value + 1);
