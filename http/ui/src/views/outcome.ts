import { useRef } from "preact/hooks";
import { agentPath, asFailure, get } from "../api/http";
import type { Event, Events, Snapshot, Target } from "../api/types";
import { useLoad } from "../state/resource";

/** What became of an interrupt. One that ended with its run has no decision. */
export type Outcome = Pick<Event["data"], "decision" | "resolved_by" | "note" | "reason" | "arguments">;

async function readOutcome(target: Target, interrupt: string, signal: AbortSignal): Promise<Outcome | "waiting"> {
  try {
    const { interrupts } = await get<Snapshot>(agentPath(target), signal);
    if (interrupts.some(({ id }) => id === interrupt)) return "waiting";
    const query = { types: "wardrik.interrupt.resolved", order: "newest", limit: 200 };
    const { events } = await get<Events>(agentPath(target, "/events", query), signal);
    return events.find((event) => event.data.interrupt?.id === interrupt)?.data ?? {};
  } catch (cause) {
    if (asFailure(cause).status === 404) return {};
    throw cause;
  }
}

/** Asks the log, once there is reason to, until it has an outcome. Only the log knows whose answer counted. */
export function useOutcome(target: Target, interrupt: string, wanted: boolean) {
  const final = useRef<Outcome | undefined>(undefined);
  const { data } = useLoad(wanted && !final.current ? interrupt : null, (signal) => readOutcome(target, interrupt, signal), 2000);
  if (data && data !== "waiting") final.current = data;
  return { outcome: final.current, stillWaiting: data === "waiting" };
}
