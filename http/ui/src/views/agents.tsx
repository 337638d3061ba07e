import { useEffect, useRef } from "preact/hooks";
import { withQuery } from "../api/http";
import type { Agents as AgentPage, Nodes, Summary } from "../api/types";
import { Status, Time } from "../parts/marks";
import { Page } from "../parts/page";
import { Empty, Loaded } from "../parts/states";
import { type Column, Pager, Table } from "../parts/table";
import { useAccess } from "../state/access";
import { useGet } from "../state/resource";
import { refine, useRoute } from "../state/route";
import { count, dollars, roughly } from "../text/format";
import { Agent } from "./agent/agent";
import { NewAgent } from "./agent/definition";
import { AgentName } from "./agent/name";
import { Begin, newAgentLink } from "./begin";

export function Agents() {
  const { segments, query } = useRoute();
  const defines = useAccess().has("definer");
  if (segments[1]) return <Agent key={segments[1]} agent={segments[1]} tab={segments[2] ?? ""} conversation={query.conversation} />;
  if (query.new && defines) return <NewAgent />;
  return (
    <Page title="Agents" about="A row for each conversation. Spend is the whole agent's." actions={defines && <a class="button primary" href={newAgentLink}>New agent</a>}>
      <Filters />
      <List />
    </Page>
  );
}

const columns: Column<Summary>[] = [
  ["Agent", (row) => <AgentName agent={row.id} conversation={row.conversation} />],
  ["Status", (row) => <Status is={row.status} />],
  ["Node", (row) => row.node ?? <span class="muted">–</span>],
  ["Next trigger", (row) => <Time at={row.next_run} relative />, "extra"],
  ["Queued", (row) => count(row.pending), "number extra"],
  ["Tokens today", (row) => !row.conversation && roughly(row.spent_today.tokens), "number extra"],
  ["Spent today", (row) => !row.conversation && dollars(row.spent_today.usd), "number extra"],
];

function List() {
  const { search, status, node, page } = useRoute().query;
  const list = useGet<AgentPage>(withQuery("agents", { search, status, node, after: page, limit: 50 }));
  const nothing = search || status || node || page ? <Empty title="No agent matches" /> : <Begin />;
  return (
    <Loaded from={list}>
      {({ agents, next }) => (
        <>
          {agents.length ? <Table rows={agents} id={(row) => `${row.id}\0${row.conversation}`} columns={columns} /> : nothing}
          <Pager next={next} />
        </>
      )}
    </Loaded>
  );
}

function Filters() {
  const { status = "", node = "" } = useRoute().query;
  const cluster = useGet<Nodes>(useAccess().watchesCluster ? "deployment/nodes" : null, 30_000);
  const nodes = new Set([...(cluster.data?.nodes.map((member) => member.name) ?? []), ...(node ? [node] : [])]);
  return (
    <div class="row" role="search">
      <Search />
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
    </div>
  );
}

function Search() {
  const { search = "" } = useRoute().query;
  const box = useRef<HTMLInputElement>(null);
  const pause = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  useEffect(() => {
    if (document.activeElement !== box.current) box.current!.value = search;
  }, [search]);
  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent) {
      if (event.key !== "/" || event.target === box.current) return;
      event.preventDefault();
      box.current?.focus();
    }
    addEventListener("keydown", focusOnSlash);
    return () => {
      removeEventListener("keydown", focusOnSlash);
      clearTimeout(pause.current);
    };
  }, []);
  function typed() {
    clearTimeout(pause.current);
    pause.current = setTimeout(() => refine({ search: box.current?.value.trim(), page: null }), 200);
  }
  return <input ref={box} class="search" type="search" aria-label="Search by ID" aria-keyshortcuts="/" placeholder="Search by ID" onInput={typed} />;
}
