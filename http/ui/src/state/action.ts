import { useRef, useState } from "preact/hooks";
import { asFailure, Failure } from "../api/http";
import { noteChange } from "./connection";

export type Action = ReturnType<typeof useAction>;

/** Runs one change at a time, and keeps how it went. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; done?: boolean; failure?: Failure }>({});
  const running = useRef(false);
  async function run(work: () => Promise<unknown>) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ done: true });
    } catch (cause) {
      const failure = asFailure(cause);
      setState({ failure: failure.status ? failure : new Failure(0, `${failure.message} It may have been done all the same.`) });
    }
    running.current = false;
    noteChange();
  }
  return { ...state, run, reset: () => setState({}) };
}
