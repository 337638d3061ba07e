import { useEffect, useMemo, useState } from "preact/hooks";
import { agentPath, Failure, request, send } from "../../api/http";
import { Confirm } from "../../parts/buttons";
import { Editor, isEdited } from "../../parts/editor";
import { Field, textOf } from "../../parts/form";
import { Loaded } from "../../parts/states";
import { useAccess } from "../../state/access";
import { type Document, tagOf } from "../../state/document";
import { once, useLoad } from "../../state/resource";
import { go, here } from "../../state/route";
import { bytes } from "../../text/format";
import { Value } from "../../text/json";
import { asTyped, likeOriginal } from "../../text/lines";

/** A text area with more than this in it makes typing lag. */
const longestEdited = 200_000;
/** Images that can hold no script. */
export const previewed = /^image\/(png|jpeg|gif|webp)$/;

export function filePath(agent: string, path: string) {
  const segments = path.split("/");
  // A browser would resolve these, and send the request to another route.
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) throw new Failure(400, "A path has no empty, . or .. segment.");
  return agentPath({ agent }, `/files/${segments.map(encodeURIComponent).join("/")}`);
}

type Content = { blob: Blob; tag: string; text?: string };

async function readFile(agent: string, path: string, signal?: AbortSignal): Promise<Content> {
  const response = await request(filePath(agent, path), { signal });
  const blob = await response.blob();
  const content = { blob, tag: tagOf(response) };
  try {
    return { ...content, text: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await blob.arrayBuffer()) };
  } catch {
    return content;
  }
}

function documentOf(agent: string, path: string): Document {
  const read = (signal?: AbortSignal) => readFile(agent, path, signal).then(({ text = "", tag }) => ({ text, tag }));
  return { path: filePath(agent, path), read, same: (a, b) => a === b };
}

export function OneFile({ agent, path }: { agent: string; path: string }) {
  return <Loaded from={useLoad(path, (signal) => readFile(agent, path, signal), once)}>{(content) => <Shown {...{ agent, path, content }} />}</Loaded>;
}

function Shown({ agent, path, content: { blob, tag, text } }: { agent: string; path: string; content: Content }) {
  const document = documentOf(agent, path);
  const [editing, setEditing] = useState(isEdited(document));
  const defines = useAccess().has("definer");
  const image = previewed.test(blob.type);
  // Under its own type, a page among the files could be opened as one of the dashboard's.
  const address = useMemo(() => URL.createObjectURL(image ? blob : blob.slice(0, blob.size, "application/octet-stream")), [tag]);
  useEffect(() => () => URL.revokeObjectURL(address), [address]);
  const remove = () => send("DELETE", document.path).then(() => go(here({ file: null })));
  return (
    <section class="card panel">
      <div class="row">
        <a href={here({ file: null })}>Files</a> ›<h2 class="mono path">{path}</h2>
        <a class="button small" href={address} download={path.split("/").at(-1)}>Download</a>
        {defines && text !== undefined && text.length <= longestEdited && (
          <button class="small" onClick={() => setEditing(!editing)}>{editing ? "View" : "Edit"}</button>
        )}
        {defines && (
          <Confirm small danger label="Delete" title={`Delete ${path}?`} run={remove}>
            <p>This cannot be undone.</p>
          </Confirm>
        )}
      </div>
      {editing ? (
        <Editor document={document} textOf={(form, opened) => likeOriginal(opened, textOf(form, "text"))} saved={() => setEditing(false)}>
          {(opened) => <Field name="text" label="Text" initial={asTyped(opened)} rows={12} code />}
        </Editor>
      ) : image ? (
        <img class="preview" src={address} alt={path} />
      ) : text === undefined ? (
        <p class="hint">{bytes(blob.size)} that are not UTF-8 text.</p>
      ) : (
        <Value value={text} />
      )}
    </section>
  );
}
