import { Store } from "./store";

const prefix = `wardrik.draft:${new URL(".", location.href).pathname}:`;
const drafts = new Map<string, Store<unknown>>();

/** What was typed and is not saved yet. It outlasts its view, a lapsed token and a reload, but not its tab. */
export function draftOf<T>(name: string) {
  let draft = drafts.get(name);
  if (!draft) {
    const fresh = new Store<unknown>(JSON.parse(sessionStorage.getItem(prefix + name) ?? "null"));
    fresh.watch(() => persist(prefix + name, fresh.value));
    drafts.set(name, (draft = fresh));
  }
  return draft as Store<T | null>;
}

function persist(key: string, value: unknown) {
  sessionStorage.removeItem(key);
  try {
    if (value !== null) sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // One too large for the browser's storage lasts until a reload.
  }
}

export function discardDrafts() {
  drafts.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}
