import { api } from "../../api/http";
import type { TemplateSummary } from "../../api/shapes";
import { Page } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { useLoad } from "../../state/resource";
import { link, useRoute } from "../../state/route";
import { count } from "../../text/format";
import { templateLink } from "./address";
import { NewTemplate } from "./editor";
import { OneTemplate } from "./template";

export function Templates() {
  const { segments, query } = useRoute();
  const defines = useAccess().has("definer");
  if (segments[1]) return <OneTemplate key={segments[1]} id={segments[1]} />;
  if (query.new && defines) return <NewTemplate />;
  return (
    <Page
      title="Templates"
      about="What many agents have in common. One change reaches them all."
      actions={defines && <a class="button primary" href={link("templates", { new: 1 })}>New template</a>}
    >
      <List after={query.page} />
    </Page>
  );
}

const columns: Column<TemplateSummary>[] = [
  ["Template", ({ id }) => <a class="name" href={templateLink(id)}>{id}</a>],
  ["Live", ({ live }) => (live ? `version ${live}` : <span class="muted">only drafts</span>)],
  ["Rollout", ({ rollout }) => (rollout ? `version ${rollout.version} to ${rollout.percent}%` : "–")],
  ["Newest", ({ latest }) => `version ${latest}`],
  ["Agents", ({ agents }) => count(agents), "number"],
];

function List({ after }: { after?: string }) {
  const list = useLoad(`templates ${after}`, (signal) => api.templates.list({ after, limit: 50, signal }), 5000);
  return (
    <Loaded from={list}>
      {({ templates, next }) => (
        <>
          {templates.length ? (
            <Table rows={templates} id={({ id }) => id} columns={columns} />
          ) : (
            <Empty title="No templates">
              <p>A template is a definition that agents share. Roll one out, and then make agents from its page.</p>
            </Empty>
          )}
          <Pager next={next} />
        </>
      )}
    </Loaded>
  );
}
