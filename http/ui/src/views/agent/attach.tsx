import { useRef } from "preact/hooks";
import { agentPath, Failure } from "../../api/http";
import type { Target } from "../../api/types";
import { Refusal } from "../../parts/states";
import { useAction } from "../../state/action";
import { bulk, draftOf } from "../../state/draft";
import { useStore } from "../../state/store";
import { bytes } from "../../text/format";
import { previewed } from "./file";

/** The node's limit, checked here so that a huge file is never read. */
const mostBytes = 20 << 20;

// crypto.randomUUID is missing on a page that came over plain HTTP.
export const newID = () => [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("");

/** A file that is not sent yet. Its bytes are kept apart, under its ID, since a reload may lose them. */
export type Picked = { id: string; name: string; mime_type: string; size: number };

export const isLost = ({ id }: Picked) => bulk.get(id) === null;
export const release = (files: Picked[]) => files.forEach(({ id }) => bulk.delete(id));
export const lostNames = (files: Picked[]) => files.filter(isLost).map(({ name }) => name).join(", ");

export type Attaching = ReturnType<typeof useAttaching>;

/** The files that will go with the next message. */
export function useAttaching(target: Target) {
  const action = useAction();
  const draft = draftOf<Picked[]>(`attached:${agentPath(target)}`);
  async function add(files: File[]) {
    const others = () => (draft.value ?? []).filter((old) => !isLost(old) || files.every(({ name }) => name !== old.name));
    const total = [...others(), ...files].reduce((sum, { size }) => sum + size, 0);
    if (total > mostBytes) throw new Failure(400, `Not attached: a message can carry 20 MB, and these would make it ${bytes(total)}.`);
    const added = await Promise.all(files.map(read));
    draft.set([...others(), ...added]);
  }
  return { draft, parts: useStore(draft) ?? [], action, add: (files: FileList | null | undefined) => files?.length && action.run(() => add([...files])) };
}

/** A browser goes by a file's name, and so takes a log or source code for something that no model reads. */
async function typeOf(file: File) {
  if (previewed.test(file.type) || file.type === "application/pdf") return file.type;
  const text = await file.text();
  return text.includes("\0") || text.includes("\uFFFD") ? file.type || "application/octet-stream" : "text/plain";
}

async function read(file: File) {
  const mime_type = await typeOf(file);
  return new Promise<Picked>((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Failure(400, `${file.name} could not be read.`));
    reader.onload = () => {
      const address = reader.result as string;
      const id = newID();
      bulk.set(id, address.slice(address.lastIndexOf(",") + 1));
      resolve({ id, name: file.name, mime_type, size: file.size });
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
  function remove(part: Picked) {
    draft.set(parts.filter((other) => other !== part));
    release([part]);
  }
  return (
    <>
      <Refusal failure={action.failure} />
      {parts.some(isLost) && <p class="notice warn" role="alert">Lost in the reload: <bdi>{lostNames(parts)}</bdi>. Attach it again, or remove it, before you send.</p>}
      {parts.length > 0 && (
        <p class="row unsent">
          {parts.map((part) => (
            <button type="button" class="small attached" aria-label={`Remove ${part.name}`} onClick={() => remove(part)}>
              <bdi class="cut">{part.name}</bdi>×
            </button>
          ))}
        </p>
      )}
    </>
  );
}
