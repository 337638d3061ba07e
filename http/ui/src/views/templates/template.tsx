import { api } from "../../api/http";
import type { Saved, Template } from "../../api/shapes";
import { Confirm } from "../../parts/buttons";
import { Time } from "../../parts/marks";
import { Page } from "../../parts/page";
import { Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { useLoad } from "../../state/resource";
import { go, here, link, useRoute } from "../../state/route";
import { plural } from "../../text/format";
import { ownerAndName } from "./address";
import { Changes, useVersion } from "./changes";
import { Editor } from "./editor";
import { RollBack, RollOut, Trial } from "./rollout";

export function OneTemplate({ id }: { id: string }) {
  const { edit, version } = useRoute().query;
  const defines = useAccess().has("definer");
  const template = useLoad(id, (signal) => api.templates.get(...ownerAndName(id), { signal }), 3000);
  const shown = Number(version) || (template.data ? inUse(template.data) : 0);
  async function remove() {
    await api.templates.delete(...ownerAndName(id));
    go(link("templates"));
  }
  const actions = (
    <>
      {!!template.data?.live && <a class="button" href={link("agents", { new: 1, template: id })}>New agent</a>}
      <a class="button" href={here({ edit: shown })}>Edit version {shown}</a>
      <Confirm danger label="Delete" title={`Delete ${id}?`} run={remove}>
        <p>All of its versions go. This is refused while any agent uses it.</p>
      </Confirm>
    </>
  );
  return (
    <Page title={id} about={template.data && standing(template.data)} actions={defines && template.data && !edit && actions}>
      {edit && defines ? (
        <EditVersion id={id} version={Number(edit)} />
      ) : (
        <Loaded from={template}>
          {(found) => (
            <>
              <Trial template={found} />
              <Changes template={found} version={shown} action={defines && mayRollOut(found, shown) && <RollOut template={found} version={shown} />} />
              <Versions template={found} shown={shown} />
            </>
          )}
        </Loaded>
      )}
    </Page>
  );
}

/** The version that the page opens on. The newest would be wrong, since a rollback may have given it up. */
const inUse = ({ rollout, live, latest }: Template) => rollout?.version ?? (live || latest);

/** A rollout under way and the way back have buttons of their own. */
const mayRollOut = ({ live, rollout, was_live, versions }: Template, version: number) =>
  ![live, rollout?.version, was_live?.[0]].includes(version) && versions.some((saved) => saved.version === version);

const standing = ({ live, agents }: Template) => `${live ? `Version ${live} is live` : "It has only drafts"}, for ${plural(agents, "agent")}.`;

function EditVersion({ id, version }: { id: string; version: number }) {
  return <Loaded from={useVersion(id, version)}>{({ definition }) => <Editor name={`${id} ${version}`} idOf={() => id} from={definition} />}</Loaded>;
}

function Versions({ template, shown }: { template: Template; shown: number }) {
  const { live, rollout, versions, was_live = [] } = template;
  const defines = useAccess().has("definer");
  const name = ({ version }: Saved) => (
    <span class="row">
      <a class="name" href={here({ version, against: null })} aria-current={version === shown}>Version {version}</a>
      {version === live && <span class="tag accent">live</span>}
      {was_live.includes(version) && <span class="tag">was live</span>}
      {version === rollout?.version && <span class="tag">{rollout.percent}%</span>}
    </span>
  );
  const back = ({ version }: Saved) => defines && version === was_live[0] && <RollBack small id={template.id} version={version} />;
  const columns: Column<Saved>[] = [
    ["Version", name],
    ["Saved by", ({ by }) => <bdi>{by?.id ?? "–"}</bdi>],
    ["Saved", ({ at }) => <Time at={at} />],
    ["Roll back", back, "actions"],
  ];
  return <Table rows={versions.toReversed()} id={({ version }) => String(version)} columns={columns} />;
}
