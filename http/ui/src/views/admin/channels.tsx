import { api } from "../../api/http";
import type { ChannelStatus, Room } from "../../api/shapes";
import { Page } from "../../parts/page";
import { Search } from "../../parts/search";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { useLoad } from "../../state/resource";
import { useRoute } from "../../state/route";
import { count, plural } from "../../text/format";
import { AgentName } from "../agent/name";

const mostRooms = 100;

export function Channels() {
  return (
    <Page title="Channels" about="Slack workspaces in which people talk to agents, and who answers in each room.">
      <Loaded from={useLoad("channels", (signal) => api.channels.list({ signal }), 3000)}>
        {({ channels }) =>
          channels.length ? (
            <>
              <div class="row" role="search"><Search label="Search by room or agent" /></div>
              {channels.map((channel) => <Channel key={channel.name} {...channel} />)}
            </>
          ) : (
            <Empty title="No channels">
              <p>Make Slack's app from <code>wardrikd slack manifest</code>, and add it to Settings under <code>channels</code>.</p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

const columns: Column<Room>[] = [
  ["Room", ({ id, name }) => <bdi title={id}>{name ? `#${name}` : id}</bdi>],
  ["Agent", ({ agent }) => <AgentName agent={agent.id} />],
  ["Answers", ({ answers }) => answers],
];

function Channel({ name, transport, workspace, node, problems, waiting, rooms }: ChannelStatus) {
  const sought = useRoute().query.search?.toLowerCase() ?? "";
  const found = rooms.filter((room) => `#${room.name} ${room.id} ${room.agent.id}`.toLowerCase().includes(sought));
  const [tone, health] = problems.length ? ["bad", "needs attention"] : workspace ? ["good", "working"] : ["quiet", "connecting"];
  const facts = [
    workspace && `workspace ${workspace}`,
    transport === "socket" ? "Socket Mode" : "Events API",
    node && `through node ${node}`,
    waiting && `${plural(waiting, "message")} waiting`,
  ];
  return (
    <section class="stack tight" aria-label={`Channel ${name}`}>
      <div class="row">
        <h2>{name}</h2>
        <span class={`status ${tone}`}>{health}</span>
        <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
      </div>
      {problems.map((problem) => <p class="notice bad">{problem}</p>)}
      {found.length > 0 && <Table rows={found.slice(0, mostRooms)} id={({ id }) => id} columns={columns} />}
      {found.length > mostRooms && <p class="hint">These are {mostRooms} of {count(found.length)} rooms. Search for the others.</p>}
      {!found.length && <p class="hint">{rooms.length ? "No room matches." : "No room has an agent yet. Invite the app to one, and mention it."}</p>}
    </section>
  );
}
