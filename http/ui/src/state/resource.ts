import { useEffect, useState } from "preact/hooks";
import { asFailure, type Failure, get } from "../api/http";
import { changes, reportOutage, visible } from "./connection";

export type Resource<T> = { data?: T; failure?: Failure };

export const once = Infinity;
const retryAfter = 1500;
/** A busy conversation changes many times a second. */
const leastGap = 250;
const patience = 20_000;
/** A frozen node keeps its connections open, so silence is all that there is to go by. */
const worryAfter = 4000;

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
      const worry = setTimeout(() => left.signal.aborted || reportOutage(left, "This node is slow to answer."), worryAfter);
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
        // What is shown stays, with whatever was typed into it, unless the node says that it is gone or barred.
        const outage = failure.passing || (failure.status >= 500 && !failure.needsUpgrade);
        setState((old) => ({ key: key!, failure, data: outage && old.key === key ? old.data : undefined }));
        reportOutage(left, outage ? failure.message : undefined);
        return outage ? retryAfter : every;
      } finally {
        clearTimeout(worry);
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
