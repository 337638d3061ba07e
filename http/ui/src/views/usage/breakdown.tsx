import { api } from "../../api/http";
import type { UsageRow } from "../../api/shapes";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { useLoad } from "../../state/resource";
import { here, useRoute } from "../../state/route";
import { count, dollars, roughly } from "../../text/format";
import { AgentName } from "../agent/name";
import { templateLink } from "../templates/address";

const groups = { owner: "Owner", agent: "Agent", model: "Model", template: "Template" };
type Group = keyof typeof groups;

const mostRead = 1000;
const mostShown = 50;

/** The node gives rows by name, so ranking them takes them all. */
async function readRanking(by: Group, from: string, signal: AbortSignal) {
  const rows: UsageRow[] = [];
  for await (const row of api.usage.reportAll({ by, from, limit: 200, signal })) {
    if (rows.length === mostRead) return { rows, more: true };
    rows.push(row);
  }
  return { rows, more: false };
}

export function Breakdown({ from }: { from: string }) {
  const { query } = useRoute();
  const all = Object.keys(groups) as Group[];
  const by = all.find((group) => group === query.by) ?? "agent";
  const report = useLoad(`${by} ${from}`, (signal) => readRanking(by, from, signal), 10_000);
  return (
    <>
      <nav class="tabs" aria-label="Group by">
        {all.map((group) => <a href={here({ by: group })} aria-current={group === by ? "page" : undefined}>By {group}</a>)}
      </nav>
      <Loaded from={report}>{(found) => (found.rows.length ? <Ranking by={by} {...found} /> : <Empty title="Nothing was used in this period" />)}</Loaded>
    </>
  );
}

function Ranking({ by, rows, more }: { by: Group; rows: UsageRow[]; more: boolean }) {
  const ranked = rows.toSorted((a, b) => b.usd - a.usd || b.tokens - a.tokens).slice(0, mostShown);
  const most = ranked[0]!.usd || 1;
  const columns: Column<UsageRow>[] = [
    [groups[by], ({ key }) => <Name by={by} name={key} />],
    ["Against the largest", ({ usd }) => <div class="meter accent share"><div style={{ width: `${(100 * usd) / most}%` }} /></div>],
    ["Runs", ({ runs }) => count(runs), "number"],
    ["Tokens", ({ tokens }) => roughly(tokens), "number"],
    ["Spend", ({ usd }) => dollars(usd), "number"],
  ];
  return (
    <>
      {more && <p class="notice warn">Only the first {count(rows.length)} by name are ranked here. <code>wardrikd usage</code> lists them all.</p>}
      <Table rows={ranked} id={({ key }) => key} columns={columns} />
      {rows.length > mostShown && <p class="hint">These are the largest {mostShown} of {count(rows.length)}.</p>}
    </>
  );
}

function Name({ by, name }: { by: Group; name: string }) {
  if (!name) return <span class="muted">No {by}</span>;
  if (by === "agent") return <AgentName agent={name} />;
  return by === "template" ? <a class="name" href={templateLink(name)}>{name}</a> : <bdi>{name}</bdi>;
}
