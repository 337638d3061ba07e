import { agentPath, request } from "../../api/http";
import type { Files as FilePage } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Field, textOf } from "../../parts/form";
import { Time } from "../../parts/marks";
import { Empty, Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { draftOf } from "../../state/draft";
import { useGet } from "../../state/resource";
import { here, useRoute } from "../../state/route";
import { bytes } from "../../text/format";
import { filePath, OneFile } from "./file";

const longestUpload = 10 * 60_000;

const write = (agent: string, path: string, body: string | Blob) =>
  request(filePath(agent, path), { method: "PUT", body, signal: AbortSignal.timeout(longestUpload) });

function upload(agent: string, form: FormData) {
  const file = form.get("file") as File;
  return write(agent, textOf(form, "path").trim() || file.name, file);
}

const columns: Column<FilePage["files"][number]>[] = [
  ["Path", (file) => <><a class="name mono" href={here({ file: file.path })}>{file.path}</a> {file.outside && <span class="tag">outside content</span>}</>],
  ["Changed", (file) => <Time at={file.updated_at} relative />, "number"],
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
          <Confirm label="Upload" title="Upload a file" progress="Uploading…" run={async (form) => upload(agent, form)}>
            <input type="file" name="file" aria-label="File" required />
            <Field name="path" label="Path" placeholder="The file's own name" hint="It replaces any file at that path." code />
          </Confirm>
          <Confirm label="Add a file" title="Add a file" draft={draftOf(`new file:${agent}`)} run={async (form) => write(agent, textOf(form, "path"), textOf(form, "text"))}>
            <Field name="path" label="Path" placeholder="notes/today.md" hint="It replaces any file at that path." code required />
            <Field name="text" label="Text" rows={6} code />
          </Confirm>
        </div>
      )}
    </>
  );
}
