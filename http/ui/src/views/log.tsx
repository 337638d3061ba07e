import { get, type Query } from "../api/http";
import { eventName } from "../api/stream";
import type { Event, Events, Token } from "../api/types";
import { Fold } from "../parts/buttons";
import { Time } from "../parts/marks";
import { Empty, Loaded } from "../parts/states";
import { Pager } from "../parts/table";
import { once, useLoad } from "../state/resource";
import { useRoute } from "../state/route";
import { Json } from "../text/json";

/** An event log of any length, a page at a time and newest first. */
export function Log({ path, tokens = [] }: { path: (query: Query) => string; tokens?: Token[] }) {
  const { page } = useRoute().query;
  async function read(signal: AbortSignal) {
    const { events, next } = await get<Events>(path({ order: "newest", after: page, limit: 100 }), signal);
    // Only an empty page says that a log has ended.
    const beyond = events.length && (await get<Events>(path({ order: "newest", after: next, limit: 1 }), signal)).events.length;
    return { events, next: beyond ? next : null };
  }
  const log = useLoad(path({ after: page }), read, page ? once : 3000);
  return (
    <Loaded from={log}>
      {({ events, next }) => (
        <>
          {events.length ? <div class="card log">{events.map((event) => row(event, [...tokens, ...events.flatMap(({ data }) => data.token ?? [])]))}</div> : <Empty title={page ? "No older events are kept" : "No events yet"} />}
          <Pager next={next} words={["Newest", "Older"]} />
        </>
      )}
    </Loaded>
  );
}

/** The tokens whose names are known. A revoked one's is in the event of that. */
type Named = { id: string; name: string }[];

function row(event: Event, tokens: Named) {
  const summary = (
    <>
      <Time at={event.time} />
      <span class={event.data.error ? "mono bad" : "mono"}>{eventName(event)}</span>
      <span class="muted cut">{gist(event, tokens)}</span>
    </>
  );
  return (
    <Fold key={event.id} summary={summary}>
      <Json value={event} />
    </Fold>
  );
}

function gist({ data }: Event, tokens: Named) {
  const by = data.by ?? data.resolved_by;
  const said = data.message?.parts?.find((part) => part.type === "text")?.content;
  const facts = [
    by && data.agent?.id,
    by && data.conversation,
    data.template && `${data.template.id} version ${data.template.version}`,
    data.percent !== undefined && `to ${data.percent}%`,
    (data.tool ?? data.trigger ?? data.token ?? data.secret ?? data.interrupts?.[0])?.name,
    data.owner && `of ${data.owner}`,
    data.request?.model,
    data.decision ?? data.status,
    data.node && `node ${data.node}`,
    by && `by ${by.id}`,
    data.with && `with the token ${tokens.find(({ id }) => id === data.with?.id)?.name ?? data.with.id}`,
    (data.error?.message ?? said)?.slice(0, 160),
  ];
  return facts.filter(Boolean).join(" · ");
}
