import { agentPath, get } from "../../api/http";
import { eventName, runOf } from "../../api/stream";
import type { Event, Events, Run, Target } from "../../api/types";
import { Loaded } from "../../parts/states";
import { once, useLoad } from "../../state/resource";
import { Clipped } from "../../text/clipped";
import { duration, microDollars } from "../../text/format";
import { type Span, spansOf } from "./spans";

const mostPages = 10;

/** Reads back from a run's end to its start. */
async function readSpans(target: Target, run: Run, signal: AbortSignal) {
  const found: Event[] = [];
  const whole = () => found.some((event) => eventName(event) === "run.started");
  for (let pages = 0, after = run.cursor; pages < mostPages && !whole(); pages++) {
    const page = await get<Events>(agentPath(target, "/events", { order: "newest", after, limit: pages ? 200 : 40 }), signal);
    if (!page.events.length) break;
    found.push(...page.events.filter((event) => runOf(event) === run.id));
    after = page.next;
  }
  return { whole: whole(), spans: spansOf(found.reverse()) };
}

export function Waterfall({ target, run }: { target: Target; run: Run }) {
  const read = useLoad(run.cursor, (signal) => readSpans(target, run, signal), once);
  const start = Date.parse(run.started_at);
  const end = run.finished_at ? Date.parse(run.finished_at) : Date.now();
  return (
    <div class="stack tight">
      <Loaded from={read}>
        {({ spans, whole }) => (
          <>
            {!whole && <p class="notice warn">This run's earlier events are past retention, or too many to draw.</p>}
            <ol class="waterfall" aria-label="Waterfall">
              {spans.map((span) => <Bar span={span} start={start} end={end} />)}
            </ol>
          </>
        )}
      </Loaded>
      {run.error && (
        <div class="notice bad">
          <Clipped text={run.error.message} />
        </div>
      )}
      <p class="row apart hint">
        <span>Run <span class="mono">{run.id}</span></span>
        <span>{duration(end - start)} in all</span>
      </p>
    </div>
  );
}

function Bar({ span, start, end }: { span: Span; start: number; end: number }) {
  const length = Math.min(span.end ?? end, end) - span.start;
  const percent = (ms: number) => `${Math.max(0, Math.min(100, (100 * ms) / Math.max(end - start, 1)))}%`;
  const notes = [span.outcome !== "ok" && span.outcome, span.microUSD && microDollars(span.microUSD), duration(length)];
  return (
    <li class={`${span.kind} ${span.outcome ?? ""}`}>
      <span class="cut" title={span.name}>
        <span class="kind">{span.kind}</span> {span.name}
      </span>
      <span class="track">
        <span style={{ left: percent(span.start - start), width: percent(length) }} />
      </span>
      <span class="hint">{notes.filter(Boolean).join(" · ")}</span>
    </li>
  );
}
