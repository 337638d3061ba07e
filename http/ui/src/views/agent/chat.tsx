import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { agentPath, get } from "../../api/http";
import type { Target, Timeline } from "../../api/types";
import { Do } from "../../parts/buttons";
import { Empty, Loaded } from "../../parts/states";
import { useAccess } from "../../state/access";
import { once, useGet } from "../../state/resource";
import { Composer } from "./composer";
import { useDrafts } from "./follow";
import { stepsOf, type Transcript, withNewest } from "./transcript";
import { Answer, Said } from "./turn";

const limit = 30;

export function Chat({ target, busy }: { target: Target; busy: boolean }) {
  const timeline = useGet<Timeline>(agentPath(target, "/timeline", { limit }), once);
  return (
    <div class="card chat">
      <Loaded from={timeline}>{(newest) => <Messages target={target} newest={newest} />}</Loaded>
      {useAccess().has("messenger") && <Composer target={target} busy={busy} />}
    </div>
  );
}

function Messages({ target, newest }: { target: Target; newest: Timeline }) {
  const [shown, setShown] = useState<Transcript>(newest);
  useLayoutEffect(() => setShown((old) => withNewest(old, newest)), [newest]);
  const drafts = useDrafts(target, newest);
  const { scroller, scrolled } = useStickToEnd();

  async function showEarlier() {
    const older = await get<Timeline>(agentPath(target, "/timeline", { limit, before: shown.next }));
    setShown((now) => (now.next === shown.next ? { items: [...older.items, ...now.items], next: older.next } : now));
  }

  return (
    <div class="messages" ref={scroller} onScroll={scrolled} role="log" aria-label="Messages" tabIndex={0}>
      <div>
        {shown.next && <Do small label="Show earlier" run={showEarlier} />}
        {!shown.items.length && <Empty title="No messages yet" />}
        {shown.items.map((item) =>
          item.kind === "user" ? <Said key={item.id} {...item} /> : <Answer key={item.id} target={target} run={item} steps={stepsOf(item, drafts)} />,
        )}
      </div>
    </div>
  );
}

/** Keeps the end in view as the content grows, unless the reader has scrolled away from it. */
function useStickToEnd() {
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef({ stuck: true, top: 0 }).current;
  useEffect(() => {
    const element = scroller.current!;
    const growth = new ResizeObserver(() => place.stuck && element.scrollTo(0, element.scrollHeight));
    growth.observe(element);
    growth.observe(element.firstElementChild!);
    return () => growth.disconnect();
  }, []);
  function scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!;
    place.stuck = scrollHeight - scrollTop - clientHeight < 40 || (place.stuck && scrollTop >= place.top);
    place.top = scrollTop;
  }
  return { scroller, scrolled };
}
