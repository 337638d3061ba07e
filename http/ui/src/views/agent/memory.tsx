import { api } from "../../api/http";
import type { Hit } from "../../api/shapes";
import type { Target } from "../../api/types";
import { Search } from "../../parts/search";
import { Empty, Loaded } from "../../parts/states";
import { once, useLoad } from "../../state/resource";
import { agentLink, useRoute } from "../../state/route";

export function Memory({ target }: { target: Target }) {
  const { search } = useRoute().query;
  const found = useLoad(search || null, (signal) => api.memory.search({ agent: target.agent, query: search, limit: 20, signal }), once);
  const passage = ({ path, line, excerpt, outside }: Hit) => (
    <article class="card panel">
      <div class="row">
        <a class="mono" href={agentLink(target, "files", { file: path })}>{path}</a>
        <span class="hint">line {line}</span>
        {outside && <span class="tag">outside content</span>}
      </div>
      <p class="plain">{excerpt}</p>
    </article>
  );
  return (
    <>
      <div class="row" role="search"><Search label="Search its memory" /></div>
      {search ? (
        <Loaded from={found}>
          {({ hits, warning }) => (
            <>
              {warning && <p class="notice warn">{warning}</p>}
              {hits.length ? hits.map(passage) : <Empty title="No passage matches" />}
            </>
          )}
        </Loaded>
      ) : (
        <p class="hint">With <code>memory</code> in its definition, the agent searches its files as this does. The best passages come first.</p>
      )}
    </>
  );
}
