import { useRef, useState } from "preact/hooks";
import { asFailure, type Failure } from "../api/http";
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
      setState({ failure: asFailure(cause) });
    }
    running.current = false;
    noteChange();
  }
  return { ...state, run, reset: () => setState({}) };
}
