import { Store } from "./store";

const prefix = `wardrik.draft:${new URL(".", location.href).pathname}:`;
const bulkPrefix = `${prefix}bulk:`;
const held = new Map<string, string | null>();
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
  if (value === null || stored(key, JSON.stringify(value))) return;
  removeAll(bulkPrefix);
  stored(key, JSON.stringify(value));
}

/** What is too large for the browser's storage lasts until a reload. */
function stored(key: string, text: string) {
  try {
    sessionStorage.setItem(key, text);
    return true;
  } catch {
    return false;
  }
}

function removeAll(start: string) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(start)) sessionStorage.removeItem(key);
}

/** Bytes that a draft refers to. They outlast a reload only in the room that typed text does not need. */
export const bulk = {
  get(id: string) {
    if (!held.has(id)) held.set(id, sessionStorage.getItem(bulkPrefix + id));
    return held.get(id) ?? null;
  },
  set(id: string, content: string) {
    held.set(id, content);
    stored(bulkPrefix + id, content);
  },
  delete(id: string) {
    held.delete(id);
    sessionStorage.removeItem(bulkPrefix + id);
  },
};

export function discardDrafts() {
  drafts.clear();
  held.clear();
  removeAll(prefix);
}
