import { useEffect, useState } from "preact/hooks";
import { api } from "../../api/http";
import type { Part } from "../../api/shapes";
import type { Target } from "../../api/types";
import { Download } from "../../parts/download";
import { bytes } from "../../text/format";
import { previewed } from "./file";

/** The attachments among the parts of a message, or of a call's result. */
export function Attachments({ target: { agent, conversation }, of, parts }: { target: Target; of: string; parts?: Part[] }) {
  if (!parts?.length) return null;
  const reader = (n: number) => (signal?: AbortSignal) => api.agent.attachment(agent, of, String(n), { conversation, signal });
  return (
    <ul class="attachments" aria-label="Attachments">
      {parts.map((part, n) => part.type === "blob" && <Attachment part={part} read={reader(n)} />)}
    </ul>
  );
}

type Props = { part: Part; read: (signal?: AbortSignal) => Promise<BlobPart> };

function Attachment({ part, read }: Props) {
  const { name = "attachment", mime_type = "", size = 0 } = part;
  return (
    <li class="card">
      {previewed.test(mime_type) && <Picture part={part} read={read} />}
      <div class="row">
        <bdi class="cut grow" title={name}>{name}</bdi>
        <span class="hint" title={mime_type}>{bytes(size)}</span>
        <Download small label="Download" name={name} read={read} />
      </div>
    </li>
  );
}

// Attachments never change, so unlike a resource this is read only once.
function Picture({ part, read }: Props) {
  const [image, setImage] = useState<{ address?: string; failed?: boolean }>({});
  useEffect(() => {
    const left = new AbortController();
    read(left.signal).then(
      (content) => setImage({ address: URL.createObjectURL(new Blob([content], { type: part.mime_type })) }),
      () => setImage({ failed: true }),
    );
    return () => left.abort();
  }, []);
  useEffect(() => () => void (image.address && URL.revokeObjectURL(image.address)), [image]);
  return (
    <div class="picture">
      {image.address && <img src={image.address} alt={part.name ?? "An attached image"} />}
      {image.failed && <span class="hint">The image could not be loaded.</span>}
    </div>
  );
}
