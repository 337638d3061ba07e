import { useLayoutEffect, useState } from "preact/hooks";
import { agentPath, get } from "../../api/http";
import type { Events, Retry, Target, Timeline } from "../../api/types";
import { Do } from "../../parts/buttons";
import { Empty, Loaded } from "../../parts/states";
import { useAccess } from "../../state/access";
import { once, useGet } from "../../state/resource";
import { Composer } from "./composer";
import { useDrafts } from "./follow";
import { useScroll } from "./scroll";
import { stepsOf, type Transcript, withNewest } from "./transcript";
import { Answer, Said } from "./turn";

const limit = 30;

export function Chat({ target, retry }: { target: Target; retry?: Retry }) {
  const timeline = useGet<Timeline>(agentPath(target, "/timeline", { limit }), once);
  const [sent, setSent] = useState(0);
  const current = timeline.data?.items.find((item) => item.kind === "run" && !item.finished_at);
  return (
    <div class="card chat">
      <Loaded from={timeline}>{(newest) => <Messages target={target} newest={newest} sent={sent} />}</Loaded>
      {retry && <Retrying target={target} {...retry} />}
      {useAccess().has("messenger") && <Composer target={target} run={current?.id} sending={() => setSent(sent + 1)} />}
    </div>
  );
}

function Retrying({ target, attempt, attempts }: Retry & { target: Target }) {
  const { data } = useGet<Events>(agentPath(target, "/events", { types: "wardrik.message.retrying", order: "newest", limit: 1 }), once);
  return (
    <p class="notice warn retrying" role="status">
      The model call failed. Retry {attempt}{attempts ? ` of ${attempts}` : ""} is next. {data?.events[0]?.data.error?.message.slice(0, 300)}
    </p>
  );
}

function Messages({ target, newest, sent }: { target: Target; newest: Timeline; sent: number }) {
  const [shown, setShown] = useState<Transcript>(newest);
  useLayoutEffect(() => setShown((old) => withNewest(old, newest)), [newest]);
  const drafts = useDrafts(target, newest);
  const { scroller, scrolled } = useScroll(sent, shown.items[0]?.id);

  async function showEarlier() {
    const older = await get<Timeline>(agentPath(target, "/timeline", { limit, before: shown.next }));
    setShown((now) => (now.next === shown.next ? { items: [...older.items, ...now.items], next: older.next } : now));
  }

  return (
    <div class="messages" ref={scroller} onScroll={scrolled} role="log" aria-label="Messages" tabIndex={0}>
      <div>
        {shown.next && <Do small label="Show earlier" run={showEarlier} />}
        {!shown.items.length && <Empty title="No messages yet" />}
        {shown.items.map((item, i) =>
          item.kind === "user" ? (
            <Said key={item.id} target={target} {...item} queued={shown.items[i + 1]?.kind !== "run"} />
          ) : (
            <Answer key={item.id} target={target} run={item} steps={stepsOf(item, drafts)} />
          ),
        )}
      </div>
    </div>
  );
}
