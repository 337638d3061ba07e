import { agentPath, asFailure, get, send } from "../../api/http";
import type { Runs, Target } from "../../api/types";

/** Ends a run, and not the one after it. */
export async function cancelRun(target: Target, run: string) {
  try {
    await send("POST", agentPath(target, `/runs/${encodeURIComponent(run)}/cancel`));
  } catch (cause) {
    if (!asFailure(cause).needsUpgrade) throw cause;
    // Until every node is upgraded a cancel cannot name its run, so the page makes sure of it just before.
    const { runs } = await get<Runs>(agentPath(target, "/runs", { limit: 1 }));
    if (runs[0]?.id === run && !runs[0].finished_at) await send("POST", agentPath(target, "/cancel"));
  }
}
