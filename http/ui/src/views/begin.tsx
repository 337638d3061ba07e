import { apiRoot } from "../api/http";
import { Empty } from "../parts/states";
import { useAccess } from "../state/access";
import { link } from "../state/route";
import { shellQuoted } from "../text/format";

export const newAgentLink = link("agents", { new: 1 });

/** What a cluster with no agents shows. */
export function Begin() {
  if (!useAccess().has("definer")) {
    return (
      <Empty title="No agents yet">
        <p>None is within your token's reach.</p>
      </Empty>
    );
  }
  return (
    <Empty title="No agents yet">
      <p>
        An agent is a model, instructions, tools and a policy. The model <code>test:echo</code> needs no key, so you can talk to one right away.
      </p>
      <a class="button primary" href={newAgentLink}>
        Create your first agent
      </a>
      <pre class="code plain">
        {`curl -X PUT ${shellQuoted(`${apiRoot}agents/hello`)} \\\n  -H "Authorization: Bearer $WARDRIK_TOKEN" -d '{"model": "test:echo"}'`}
      </pre>
    </Empty>
  );
}
