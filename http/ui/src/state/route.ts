import { type Query, withQuery } from "../api/http";
import type { Target } from "../api/types";
import { Store, useStore } from "./store";

// Views are addressed after the #, so the page needs no knowledge of its prefix.
type Route = { path: string; segments: string[]; query: Record<string, string | undefined> };

function current(): Route {
  const [path = "", ...search] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, segments: path.split("/").map(decode), query: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}

function decode(segment: string) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

const route = new Store(current());
addEventListener("hashchange", () => route.set(current()));

export const useRoute = () => useStore(route);

export const link = (path: string, query: Query = {}) => `#/${withQuery(path, query)}`;

export function agentLink({ agent, conversation }: Target, tab = "", query: Query = {}) {
  return link(`agents/${encodeURIComponent(agent)}${tab && "/"}${tab}`, { conversation, ...query });
}

/** The address of this view with some of its query changed. */
export const here = (changes: Query) => link(route.value.path, { ...route.value.query, ...changes });

export const go = (address: string) => location.assign(address);

/** Changes a filter, which leaves no step in the history. */
export function refine(changes: Query) {
  history.replaceState(null, "", here(changes));
  route.set(current());
}
