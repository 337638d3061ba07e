import { agentPath, Failure, get } from "../../api/http";
import type { Run, Runs as RunPage, Target } from "../../api/types";
import { Status, Time } from "../../parts/marks";
import { Stats } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { once, useGet, useLoad } from "../../state/resource";
import { here, useRoute } from "../../state/route";
import { count, duration, microDollars, roughly } from "../../text/format";
import { Waterfall } from "./waterfall";

export function Runs({ target }: { target: Target }) {
  const { page, run: chosen } = useRoute().query;
  const columns: Column<Run>[] = [
    [
      "Started",
      (run) => (
        <a class="opener" href={here({ run: run.id === chosen ? null : run.id })} aria-expanded={run.id === chosen}>
          <Time at={run.started_at} />
        </a>
      ),
    ],
    ["Status", (run) => <Status is={run.status} />],
    ["Source", (run) => run.source ?? "message"],
    ["Tool calls", (run) => count(run.tool_calls), "number"],
    ["Tokens in, out", (run) => `${roughly(run.input_tokens)}, ${roughly(run.output_tokens)}`, "number"],
    ["Took", (run) => (run.duration_ms === undefined ? "–" : duration(run.duration_ms)), "number"],
    ["Cost", (run) => microDollars(run.cost_micro_usd), "number"],
  ];
  return (
    <Loaded from={useGet<RunPage>(agentPath(target, "/runs", { before: page, limit: 50 }))}>
      {({ runs, totals, next }) =>
        runs.length ? (
          <>
            <Stats
              of={[
                ["Runs", count(totals.runs)],
                ["Failed", count(totals.failed), totals.failed ? "bad" : undefined],
                ["Tool calls", count(totals.tool_calls)],
                [runs.some((run) => run.delegated) ? "Its own tokens" : "Tokens", roughly(totals.input_tokens + totals.output_tokens)],
                [runs.some((run) => run.delegated) ? "Its own cost" : "Cost", microDollars(totals.cost_micro_usd)],
              ]}
            />
            {chosen && !runs.some((run) => run.id === chosen) && <Elsewhere target={target} id={chosen} columns={columns} />}
            <Table rows={runs} id={(run) => run.id} columns={columns} below={(run) => run.id === chosen && <Waterfall target={target} run={run} />} />
            <Pager next={next} words={["Newest", "Older"]} />
          </>
        ) : (
          <Empty title="No runs yet">
            <p>Each message gets one.</p>
          </Empty>
        )
      }
    </Loaded>
  );
}

const mostPages = 200;

async function findRun(target: Target, id: string, signal: AbortSignal) {
  let before: string | null = null;
  for (let pages = 0; pages < mostPages; pages++) {
    const page: RunPage = await get(agentPath(target, "/runs", { before, limit: 100 }), signal);
    const found = page.runs.find((run) => run.id === id);
    if (found) return found;
    if (!page.next) break;
    before = page.next;
  }
  throw new Failure(404, "This run is not among those that are kept, or is too far back.");
}

/** The run that a link names, when this page does not have it. */
function Elsewhere({ target, id, columns }: { target: Target; id: string; columns: Column<Run>[] }) {
  return (
    <Loaded from={useLoad(id, (signal) => findRun(target, id, signal), once)}>
      {(run) => <Table rows={[run]} id={() => id} columns={columns} below={() => <Waterfall target={target} run={run} />} />}
    </Loaded>
  );
}
