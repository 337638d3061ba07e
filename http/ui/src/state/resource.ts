import { useEffect, useState } from "preact/hooks";
import { asFailure, type Failure, get } from "../api/http";
import { changes, reportOutage, visible } from "./connection";

export type Resource<T> = { data?: T; failure?: Failure };

export const once = Infinity;
const retryAfter = 1500;
/** A busy conversation changes many times a second. */
const leastGap = 250;
const patience = 20_000;

/** Keeps what load gives up to date, with one request at a time. A null key loads nothing. */
export function useLoad<T>(key: string | null, load: (signal: AbortSignal) => Promise<T>, every: number): Resource<T> {
  const [state, setState] = useState<Resource<T> & { key?: string }>({});
  useEffect(() => {
    if (key === null) return;
    const left = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    let loading = false;
    let outdated = false;
    let began = -Infinity;

    async function attempt() {
      began = performance.now();
      try {
        const data = await load(AbortSignal.any([left.signal, AbortSignal.timeout(patience)]));
        if (left.signal.aborted) return once;
        setState({ key: key!, data });
        reportOutage(left);
        // What is slow for the node to answer is asked for less often.
        return Math.max(every, Math.min(5 * (performance.now() - began), 10_000));
      } catch (cause) {
        if (left.signal.aborted) return once;
        const failure = asFailure(cause);
        setState((old) => ({ key: key!, failure, data: failure.passing && old.key === key ? old.data : undefined }));
        reportOutage(left, failure.passing ? failure.message : undefined);
        return failure.passing ? retryAfter : every;
      }
    }

    async function refresh() {
      clearTimeout(timer);
      outdated = loading;
      if (loading) return;
      const early = began + leastGap - performance.now();
      if (early > 0) return void (timer = setTimeout(refresh, early));
      loading = true;
      const pause = await attempt();
      loading = false;
      if (left.signal.aborted) return;
      if (outdated || pause !== once) timer = setTimeout(refreshIfSeen, outdated ? 0 : pause);
    }

    const refreshIfSeen = () => void (visible.value && refresh());
    const watches = [changes.watch(refreshIfSeen), visible.watch(refreshIfSeen)];
    void refresh();
    return () => {
      left.abort();
      clearTimeout(timer);
      reportOutage(left);
      for (const stop of watches) stop();
    };
  }, [key, every]);
  return state.key === key ? state : {};
}

export const useGet = <T>(path: string | null, every = 3000) => useLoad(path, (signal) => get<T>(path!, signal), every);
