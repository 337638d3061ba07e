import type { Fleet, OfferedTool } from "../../api/types";
import { Fold } from "../../parts/buttons";
import { Tags } from "../../parts/marks";
import { Page } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { useGet } from "../../state/resource";
import { Clipped } from "../../text/clipped";
import { plural } from "../../text/format";
import { Json } from "../../text/json";

export function Workers() {
  return (
    <Page title="Workers" about="Your programs that are connected, and the tools that they offer.">
      <Loaded from={useGet<{ workers: Fleet[] }>("deployment/workers")}>
        {({ workers }) =>
          workers.length ? (
            workers.map(fleet)
          ) : (
            <Empty title="No worker is connected">
              <p>A worker opens a WebSocket to <code>/v1/workers</code> on any node, with a token that has the role worker.</p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function fleet({ nodes, resources, tools, names = [], skipped = [] }: Fleet) {
  return (
    <section class="card log tools">
      <div class="row">
        <h2>{[names.join(", "), plural(nodes.length, "worker")].filter(Boolean).join(" · ")}</h2>
        <span class="muted">through node {[...new Set(nodes)].sort().join(", ")}, for</span>
        <Tags of={resources} />
      </div>
      {tools.map(tool)}
      {skipped.map(({ name, why }) => (
        <p class="row warn">
          <span class="mono">{name}</span> was skipped: {why}
        </p>
      ))}
    </section>
  );
}

function tool({ name, description = "", schema, read_only, idempotent, open_world }: OfferedTool) {
  const hints = [read_only ? "read-only" : "changes things", idempotent && "idempotent", open_world && "outside content"];
  const summary = (
    <>
      <span class="mono">{name}</span>
      <span class="muted cut">{description.slice(0, 200)}</span>
      <Tags of={hints.filter((hint) => hint !== false)} />
    </>
  );
  return (
    <Fold key={name} summary={summary}>
      <Clipped text={description} />
      <Json value={schema} />
    </Fold>
  );
}
