import { useState } from "preact/hooks";
import { agentPath, Failure, getText, request, send } from "../../api/http";
import type { Files as FilePage } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Field, Form, Save, textOf } from "../../parts/form";
import { Time } from "../../parts/marks";
import { Empty, Loaded, Refusal } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { useAction } from "../../state/action";
import { once, useGet, useLoad } from "../../state/resource";
import { go, here, useRoute } from "../../state/route";
import { bytes } from "../../text/format";
import { Value } from "../../text/json";

/** A text area with more than this in it makes typing lag. */
const longestEdited = 200_000;

function filePath(agent: string, path: string) {
  const segments = path.split("/");
  // A browser would resolve these, and send the request to another route.
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) throw new Failure(400, "A path has no empty, . or .. segment.");
  return agentPath({ agent }, `/files/${segments.map(encodeURIComponent).join("/")}`);
}

const write = (agent: string, path: string, body: string) => request(filePath(agent, path), { method: "PUT", body });

const columns: Column<FilePage["files"][number]>[] = [
  ["Path", (file) => <><a class="name mono" href={here({ file: file.path })}>{file.path}</a> {file.outside && <span class="tag">outside content</span>}</>],
  ["Changed", (file) => <Time at={file.updated_at} relative />, "number extra"],
  ["Size", (file) => bytes(file.size), "number"],
];

export function Files({ agent }: { agent: string }) {
  const { file, page } = useRoute().query;
  const defines = useAccess().has("definer");
  const list = useGet<FilePage>(file ? null : agentPath({ agent }, "/files", { after: page, limit: 100 }));
  if (file) return <OneFile key={file} agent={agent} path={file} />;
  return (
    <>
      <Loaded from={list}>
        {({ files, next }) => (
          <>
            {files.length ? (
              <Table rows={files} id={(row) => row.path} columns={columns} />
            ) : (
              <Empty title="No files">
                <p>With <code>files</code> among its tools, the agent reads and writes them here.</p>
              </Empty>
            )}
            <Pager next={next} />
          </>
        )}
      </Loaded>
      {defines && (
        <div class="row end">
          <Confirm label="Add a file" title="Add a file" run={async (form) => write(agent, textOf(form, "path"), textOf(form, "text"))}>
            <Field name="path" label="Path" placeholder="notes/today.md" hint="It replaces any file at that path." code required />
            <Field name="text" label="Text" rows={6} code />
          </Confirm>
        </div>
      )}
    </>
  );
}

function OneFile({ agent, path }: { agent: string; path: string }) {
  const content = useLoad(path, async (signal) => getText(filePath(agent, path), signal), once);
  const [edited, setEdited] = useState<string | null>(null);
  const action = useAction();
  const defines = useAccess().has("definer") && content.data !== undefined;
  const remove = () => send("DELETE", filePath(agent, path)).then(() => go(here({ file: null })));
  return (
    <section class="card panel">
      <div class="row">
        <a href={here({ file: null })}>Files</a> ›<h2 class="mono grow">{path}</h2>
        {defines && edited === null && content.data!.length <= longestEdited && <button class="small" onClick={() => setEdited(content.data!)}>Edit</button>}
        {defines && (
          <Confirm small danger label="Delete" title={`Delete ${path}?`} run={remove}>
            <p>This cannot be undone.</p>
          </Confirm>
        )}
      </div>
      {edited === null ? (
        <Loaded from={content}>{(text) => <Value value={text} />}</Loaded>
      ) : (
        <Form action={action} submit={(form) => write(agent, path, textOf(form, "text")).then(() => setEdited(null))}>
          <Field name="text" label="Text" initial={edited} rows={12} code />
          <Refusal failure={action.failure} />
          <Save action={action} />
        </Form>
      )}
    </section>
  );
}
