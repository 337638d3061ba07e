import { Do } from "./buttons";

/** The browser has begun to save by then. */
const releaseAfter = 60_000;

/** A link cannot carry the token, so the page reads the bytes and then hands them over. */
export function Download({ label, name, small, read }: { label: string; name: string; small?: boolean; read: () => Promise<BlobPart> }) {
  async function run() {
    // Under its own type, a page could be opened as one of the dashboard's.
    const href = URL.createObjectURL(new Blob([await read()], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), releaseAfter);
  }
  return <Do small={small} label={label} run={run} />;
}
