import { useEffect, useRef, useState } from "preact/hooks";
import { agentPath, asFailure } from "../../api/http";
import { readStream } from "../../api/stream";
import type { Target, Timeline } from "../../api/types";
import { noteChange, reportOutage, visible } from "../../state/connection";
import { useStore } from "../../state/store";
import { applyToDrafts, draftsOf } from "./transcript";

const reconnectAfter = 1000;
const redrawAfter = 40;

/** Follows a conversation from where its first timeline ends, and gives the answer that is being written. */
export function useDrafts(target: Target, first: Timeline) {
  const place = useRef({ cursor: first.cursor, drafts: draftsOf(first) }).current;
  const [drafts, setDrafts] = useState(place.drafts);
  const seen = useStore(visible);
  useEffect(() => {
    if (!seen) return;
    const left = new AbortController();
    let redraw: ReturnType<typeof setTimeout> | undefined;
    let stored = false;

    function flush() {
      setDrafts(place.drafts);
      if (stored) noteChange();
      [redraw, stored] = [undefined, false];
    }

    async function follow() {
      while (!left.signal.aborted) {
        try {
          await readStream(agentPath(target, "/events", { after: place.cursor }), left.signal, {
            opened: () => reportOutage(left),
            received(event, cursor = place.cursor) {
              place.cursor = cursor;
              place.drafts = applyToDrafts(place.drafts, event);
              stored ||= !!event.sequence;
              redraw ??= setTimeout(flush, redrawAfter);
            },
          });
        } catch (cause) {
          if (!left.signal.aborted) reportOutage(left, asFailure(cause).message);
        }
        await new Promise((resume) => setTimeout(resume, reconnectAfter));
      }
    }

    void follow();
    return () => {
      left.abort();
      reportOutage(left);
    };
  }, [seen]);
  return drafts;
}
