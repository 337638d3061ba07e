import { useRef, useState } from "preact/hooks";
import { agentPath, get } from "../../api/http";
import { eventName, runOf } from "../../api/stream";
import type { Event, Events, Run, Target } from "../../api/types";
import { Loaded } from "../../parts/states";
import { useAccess } from "../../state/access";
import { once, useLoad } from "../../state/resource";
import { agentLink } from "../../state/route";
import { Clipped } from "../../text/clipped";
import { duration, microDollars } from "../../text/format";
import { Fork } from "./fork";
import { Sent } from "./sent";
import { type Span, spansOf } from "./spans";
import { delegates, findChild } from "./subagent";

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
  const { parent, template, delegated } = run;
  const forks = useAccess().has("definer");
  const axis = { start: Date.parse(run.started_at), end: run.finished_at ? Date.parse(run.finished_at) : Date.now(), depth: 0 };
  const facts = [
    template && `${template.id} version ${template.version}`,
    `${duration(axis.end - axis.start)} in all`,
    delegated && `${microDollars(delegated.cost_micro_usd)} of its cost is its subagents'`,
  ];
  return (
    <div class="stack tight">
      {parent && <p class="hint">Called by <a href={agentLink(parent, "runs", { run: parent.run })}>a run of <bdi>{parent.agent}</bdi></a>.</p>}
      {run.copied ? <p class="hint">This run came with a fork or an import, which copies no events, so there is nothing to draw.</p> : <Spans target={target} run={run} axis={axis} />}
      {run.error && (
        <div class="notice bad">
          <Clipped text={run.error.message} />
        </div>
      )}
      <p class="row apart hint">
        <span>Run <span class="mono">{run.id}</span></span>
        <span>{facts.filter(Boolean).join(" · ")}</span>
      </p>
      {forks && run.finished_at && run.cursor && <div class="row end"><Fork target={target} at={run.cursor} /></div>}
    </div>
  );
}

/** The time of the first run, on which its subagents' runs are drawn too, and how far down the tree this one is. */
type Axis = { start: number; end: number; depth: number };

function Spans({ target, run, axis }: { target: Target; run: Run; axis: Axis }) {
  const read = useLoad(run.cursor ?? run.id, (signal) => readSpans(target, run, signal), once);
  // A run that moves on is read again. Until then its last spans stay, and so does what was opened among them.
  const last = useRef(read);
  if (read.data || read.failure) last.current = read;
  return (
    <Loaded from={last.current}>
      {({ spans, whole }) => (
        <>
          {!whole && <p class="notice warn">This run's earlier events are past retention, or too many to draw.</p>}
          <ol class="waterfall" aria-label={axis.depth ? `The run of ${target.agent}` : "Waterfall"} style={{ "--depth": axis.depth }}>
            {spans.map((span) => <Branch target={target} run={run.id} span={span} axis={axis} />)}
          </ol>
        </>
      )}
    </Loaded>
  );
}

type Props = { target: Target; span: Span; axis: Axis };

function Branch({ target, run, span, axis }: Props & { run: string }) {
  const [open, setOpen] = useState(false);
  const { start, end } = axis;
  const length = Math.min(span.end ?? end, end) - span.start;
  const percent = (ms: number) => `${Math.max(0, Math.min(100, (100 * ms) / Math.max(end - start, 1)))}%`;
  const notes = [span.outcome !== "ok" && span.outcome, span.microUSD && microDollars(span.microUSD), duration(length)];
  const opener = <button class="opener" aria-expanded={open} onClick={() => setOpen(!open)}><span class="cut">{span.name}</span></button>;
  return (
    <li>
      <div class={`span ${span.kind} ${span.outcome ?? ""}`}>
        <span class="cut" title={span.name}>
          <span class="kind">{span.kind}</span> {delegates(span) || span.message ? opener : span.name}
        </span>
        <span class="track">
          <span style={{ left: percent(span.start - start), width: percent(length) }} />
        </span>
        <span class="hint">{notes.filter(Boolean).join(" · ")}</span>
      </div>
      {span.leftOut?.map(({ name, reason }) => <p class="hint warn">The model was not shown <bdi>{name}</bdi>: {reason}</p>)}
      {open && (
        <div class="inside stack tight">
          {span.message ? <Sent target={target} run={run} call={span.message} /> : <Child target={target} span={span} axis={axis} />}
        </div>
      )}
    </li>
  );
}

function Child({ target, span, axis }: Props) {
  return (
    <Loaded from={useLoad(span.call!.id, (signal) => findChild(target, span, signal), span.end ? once : 2000)}>
      {(child) => (
        <>
          <p class="hint">
            <a href={agentLink(child.target, "runs", { run: child.run.id })}><bdi>{child.target.agent}</bdi></a>
            {` · ${child.run.status} · ${microDollars(child.run.cost_micro_usd)}`}
          </p>
          <Spans {...child} axis={{ ...axis, depth: axis.depth + 1 }} />
        </>
      )}
    </Loaded>
  );
}
