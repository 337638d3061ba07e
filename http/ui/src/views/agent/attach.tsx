import { useRef } from "preact/hooks";
import { agentPath, Failure } from "../../api/http";
import type { Part } from "../../api/shapes";
import type { Target } from "../../api/types";
import { Refusal } from "../../parts/states";
import { useAction } from "../../state/action";
import { draftOf } from "../../state/draft";
import { useStore } from "../../state/store";
import { bytes } from "../../text/format";
import { previewed } from "./file";

/** The node's limit, checked here so that a huge file is never read. */
const mostBytes = 20 << 20;

export type Attaching = ReturnType<typeof useAttaching>;

/** The files that will go with the next message. */
export function useAttaching(target: Target) {
  const action = useAction();
  const draft = draftOf<Part[]>(`attached:${agentPath(target)}`);
  async function add(files: File[]) {
    const total = [...(draft.value ?? []), ...files].reduce((sum, { size = 0 }) => sum + size, 0);
    if (total > mostBytes) throw new Failure(400, `Not attached: a message can carry 20 MB, and these would make it ${bytes(total)}.`);
    const added = await Promise.all(files.map(partOf));
    draft.set([...(draft.value ?? []), ...added]);
  }
  return { draft, parts: useStore(draft) ?? [], action, add: (files: FileList | null | undefined) => files?.length && action.run(() => add([...files])) };
}

/** A browser goes by a file's name, and so takes a log or source code for something that no model reads. */
async function typeOf(file: File) {
  if (previewed.test(file.type) || file.type === "application/pdf") return file.type;
  const text = await file.text();
  return text.includes("\0") || text.includes("\uFFFD") ? file.type || "application/octet-stream" : "text/plain";
}

async function partOf(file: File) {
  const mime_type = await typeOf(file);
  return new Promise<Part>((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Failure(400, `${file.name} could not be read.`));
    reader.onload = () => {
      const address = reader.result as string;
      const content = address.slice(address.lastIndexOf(",") + 1);
      resolve({ type: "blob", name: file.name, mime_type, size: file.size, content });
    };
    reader.readAsDataURL(file);
  });
}

export function Attach({ to }: { to: Attaching }) {
  const picker = useRef<HTMLInputElement>(null);
  function picked() {
    void to.add(picker.current!.files);
    picker.current!.value = "";
  }
  return (
    <>
      <input ref={picker} type="file" multiple hidden onChange={picked} />
      <button type="button" aria-busy={to.action.busy} onClick={() => picker.current?.click()}>Attach</button>
    </>
  );
}

export function Attached({ to: { draft, parts, action } }: { to: Attaching }) {
  return (
    <>
      <Refusal failure={action.failure} />
      {parts.length > 0 && (
        <p class="row unsent">
          {parts.map((part) => (
            <button type="button" class="small attached" aria-label={`Remove ${part.name}`} onClick={() => draft.set(parts.filter((other) => other !== part))}>
              <bdi class="cut">{part.name}</bdi>×
            </button>
          ))}
        </p>
      )}
    </>
  );
}
