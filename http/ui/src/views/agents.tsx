import { withQuery } from "../api/http";
import type { Agents as AgentPage, Nodes, Summary } from "../api/types";
import { Status, Time } from "../parts/marks";
import { Page } from "../parts/page";
import { Search } from "../parts/search";
import { Empty, Loaded } from "../parts/states";
import { type Column, Pager, Table } from "../parts/table";
import { useAccess } from "../state/access";
import { useGet } from "../state/resource";
import { here, refine, useRoute } from "../state/route";
import { count, dollars, roughly } from "../text/format";
import { Agent } from "./agent/agent";
import { NewAgent } from "./agent/definition";
import { AgentName } from "./agent/name";
import { Begin, newAgentLink } from "./begin";

export function Agents() {
  const { segments, query } = useRoute();
  const defines = useAccess().has("definer");
  if (segments[1]) return <Agent key={segments[1]} agent={segments[1]} tab={segments[2] ?? ""} conversation={query.conversation} />;
  if (query.new && defines) return <NewAgent key={query.template} />;
  return (
    <Page title="Agents" about="A row for each conversation." actions={defines && <a class="button primary" href={newAgentLink}>New agent</a>}>
      <Filters />
      <List />
    </Page>
  );
}

const columns: Column<Summary>[] = [
  ["Agent", (row) => <AgentName agent={row.id} conversation={row.conversation} />],
  ["Status", (row) => <Status is={row.status} />],
  ["Node", (row) => row.node ?? <span class="muted">–</span>],
  ["Next trigger", (row) => <Time at={row.next_run} relative />],
  ["Queued", (row) => count(row.pending), "number"],
  ["Tokens today", (row) => roughly(row.spent_today.tokens), "number"],
  ["Spent today", (row) => dollars(row.spent_today.usd), "number"],
];

/** So that one agent does not fill the list. One row more is asked for, to know that there are more. */
const rowsPerAgent = 4;

function List() {
  const { search, status, node, only, page } = useRoute().query;
  const list = useGet<AgentPage>(withQuery("agents", { match: search, status, node, agents: only, per_agent: only ? null : rowsPerAgent + 1, after: page, limit: 50 }));
  const folded = (rows: Summary[], i: number) => !only && rows[i] !== undefined && rows[i - rowsPerAgent]?.id === rows[i].id;
  const more = (rows: Summary[], row: Summary) =>
    folded(rows, rows.indexOf(row) + 1) && <a href={here({ only: row.id, page: null })}>More conversations of {row.id}</a>;
  const nothing = search || status || node || only || page ? <Empty title="No agent matches" /> : <Begin />;
  return (
    <Loaded from={list}>
      {({ agents, next }) => (
        <>
          {agents.length ? (
            <Table rows={agents.filter((_, i) => !folded(agents, i))} id={(row) => `${row.id}\0${row.conversation}`} columns={columns} below={(row) => more(agents, row)} />
          ) : (
            nothing
          )}
          <Pager next={next} />
        </>
      )}
    </Loaded>
  );
}

function Filters() {
  const { status = "", node = "", only } = useRoute().query;
  const cluster = useGet<Nodes>(useAccess().watchesCluster ? "deployment/nodes" : null, 30_000);
  const nodes = new Set([...(cluster.data?.nodes.map((member) => member.name) ?? []), ...(node ? [node] : [])]);
  return (
    <div class="row" role="search">
      <Search label="Search by ID, name or conversation" />
      <select aria-label="Status" value={status} onChange={(event) => refine({ status: event.currentTarget.value, page: null })}>
        <option value="">Any status</option>
        {["running", "parked", "idle", "asleep"].map((name) => <option value={name}>{name}</option>)}
      </select>
      {nodes.size > 0 && (
        <select aria-label="Node" value={node} onChange={(event) => refine({ node: event.currentTarget.value, page: null })}>
          <option value="">Any node</option>
          {[...nodes].map((name) => <option value={name}>{name}</option>)}
        </select>
      )}
      {only && <a class="button" href={here({ only: null, page: null })}>Show all agents</a>}
    </div>
  );
}
