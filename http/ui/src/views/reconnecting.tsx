import { apiRoot } from "../api/http";
import type { Nodes } from "../api/types";
import { useAccess } from "../state/access";
import { outages } from "../state/connection";
import { useGet, useLoad } from "../state/resource";
import { useStore } from "../state/store";

/** A node gives its name whether or not it is ready. A proxy may keep the route to itself, and that is no outage. */
async function nameOfNode(signal: AbortSignal): Promise<string | undefined> {
  const response = await fetch(`${apiRoot}../readyz`, { signal });
  return (await response.json().catch(() => null))?.name;
}

/** Says that the page is out of touch, with which node, and where else to go. */
export function Reconnecting() {
  const [why] = useStore(outages).values();
  // Both are read while all is well, since they cannot be once it is not.
  const serving = useLoad("readyz", nameOfNode, 60_000).data;
  const cluster = useGet<Nodes>(useAccess().watchesCluster ? "deployment/nodes" : null, 60_000).data;
  const others = cluster?.nodes.filter((node) => node.name !== serving && node.status !== "dead") ?? [];
  return (
    <div class="reconnecting" role="status">
      {why && (
        <p class="notice warn">
          <strong>Reconnecting{serving && ` to node ${serving}`}…</strong> What you see may be out of date. {why}
          {others.map((node) => (
            <a href={`${location.protocol}//${node.http}/ui/${location.hash}`}>Open node {node.name}</a>
          ))}
        </p>
      )}
    </div>
  );
}
