import type { Nodes } from "../../api/types";
import { Page, Stats } from "../../parts/page";
import { Loaded } from "../../parts/states";
import { useStale } from "../../state/connection";
import { useGet } from "../../state/resource";
import { count, plural } from "../../text/format";
import { Begin } from "../begin";
import { NodeCard } from "./node";
import { Quarantines } from "./quarantines";
import { Charts } from "./traffic";

export function Cluster() {
  const cluster = useGet<Nodes>("deployment/nodes", 1500);
  const stale = useStale();
  const level = cluster.data && <span class="tag">Capability level {cluster.data.level}</span>;
  return (
    <Page title="Cluster" beside={level} about={stale ? "Out of touch. These are the last figures that came." : cluster.data && verdict(cluster.data)}>
      <Loaded from={cluster}>
        {({ nodes, failures_tolerated, running, idle, parked, asleep, problems, notes, quarantines }) => (
          <>
            {problems?.map((problem) => <p class="notice bad">{problem}</p>)}
            <Stats
              of={[
                ["Nodes up", `${up(nodes)} of ${nodes.length}`, up(nodes) < nodes.length ? "bad" : undefined],
                ["Failures it can take", count(failures_tolerated), failures_tolerated ? undefined : "warn"],
                ["Running", count(running)],
                ["Parked", count(parked)],
                ["Idle", count(idle)],
                ["Asleep", count(asleep)],
              ]}
            />
            <Quarantines of={quarantines} />
            <section class="cards" aria-label="Nodes">
              {nodes.map((node) => (
                <NodeCard key={node.name} node={node} last={nodes.every((other) => other === node || other.status !== "alive")} />
              ))}
            </section>
            {notes?.map((note) => <p class="notice quiet">{note}</p>)}
            {running + idle + parked + asleep === 0 ? <Begin /> : <Charts />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

const up = (nodes: Nodes["nodes"]) => nodes.filter((node) => node.status === "alive" || node.status === "draining").length;

function verdict({ nodes, failures_tolerated, problems }: Nodes) {
  if (problems?.length) return `${plural(problems.length, "problem")} to see to.`;
  if (nodes.length === 1) return "One node, with no spare. Three survive the loss of one.";
  const down = nodes.length - up(nodes);
  const health = down ? `${plural(down, "node")} ${down === 1 ? "is" : "are"} out of touch.` : "Every node is up.";
  return `${health} ${failures_tolerated ? `It can lose ${plural(failures_tolerated, "voter")}.` : "It stops if another voter fails."}`;
}
