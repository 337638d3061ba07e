import { useEffect, useRef, useState } from "preact/hooks";

const settleTime = 600;

/**
 * Keeps a click from landing on a row that it was not meant for. New rows go last,
 * and for a moment after one has left, and the others have moved up, `settling` is true.
 */
export function useSteady<T>(fresh: T[], id: (row: T) => string) {
  const order = useRef<string[]>([]);
  const departures = useRef(0);
  const [settled, setSettled] = useState(0);

  const byID = new Map(fresh.map((row) => [id(row), row]));
  const staying = order.current.filter((known) => byID.has(known));
  if (staying.length < order.current.length) departures.current++;
  order.current = [...new Set([...staying, ...byID.keys()])];

  useEffect(() => {
    const timer = setTimeout(() => setSettled(departures.current), settleTime);
    return () => clearTimeout(timer);
  }, [departures.current]);
  return { rows: order.current.map((known) => byID.get(known)!), settling: settled !== departures.current };
}
