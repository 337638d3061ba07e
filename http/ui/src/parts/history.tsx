import { Failure } from "../api/http";
import { type Document, type Earlier, save, type Version } from "../state/document";
import { once, useLoad } from "../state/resource";
import { Confirm, Fold } from "./buttons";
import { DocumentDifference } from "./difference";
import { Time } from "./marks";
import { Loaded } from "./states";

type Props = { document: Document; current: Version; restored?: () => void };

export function History(props: Props) {
  return (
    <Fold class="card padded history" summary="Earlier versions">
      <Versions {...props} />
    </Fold>
  );
}

function Versions({ document, current, restored }: Props) {
  async function restore({ text }: Earlier) {
    if ("theirs" in (await save(document, current, text))) throw new Failure(409, "It has just been changed. Look at the difference again.");
    restored!();
  }
  const row = (earlier: Earlier) => (
    <div class="row" key={earlier.version}>
      <strong>Version {earlier.version}</strong>
      <span class="muted grow">
        {earlier.version ? <Time at={earlier.at} /> : "Empty, as on a new cluster"} {earlier.by && `by ${earlier.by.id}`}
      </span>
      {document.same(earlier.text, current.text) ? (
        <span class="tag accent">in force</span>
      ) : (
        restored && (
          <Confirm small wide label="Restore" title={`Restore version ${earlier.version}?`} run={() => restore(earlier)}>
            <p>It takes the place of the version in force, and of any edit that you have not saved.</p>
            <DocumentDifference document={document} from={current.text} to={earlier.text} />
          </Confirm>
        )
      )}
    </div>
  );
  return <Loaded from={useLoad(document.path, document.history!, once)}>{(all) => (all.length ? all.map(row) : <p class="hint">None is kept.</p>)}</Loaded>;
}
