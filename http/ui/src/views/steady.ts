import { useRef } from "preact/hooks";

const mostRows = 200;

/** Keeps a click from landing on a row that it was not meant for: new rows go last, and one that has left keeps its place. */
export function useSteady<T>(fresh: T[], id: (row: T) => string) {
  const seen = useRef(new Map<string, T>()).current;
  for (const row of fresh) if (seen.size < mostRows || seen.has(id(row))) seen.set(id(row), row);
  const present = new Set(fresh.map(id));
  return [...seen].map(([key, row]) => ({ key, row, gone: !present.has(key) }));
}
