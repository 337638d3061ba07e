import { useState } from "preact/hooks";
import { api, Failure, request, withQuery } from "../../api/http";
import type { Erasure } from "../../api/shapes";
import { Confirm } from "../../parts/buttons";
import { Download } from "../../parts/download";
import { Field, textOf } from "../../parts/form";
import { Time } from "../../parts/marks";
import { Page, Stats } from "../../parts/page";
import { Loaded } from "../../parts/states";
import { type Column, Pager, Table } from "../../parts/table";
import { useLoad } from "../../state/resource";
import { go, here, useRoute } from "../../state/route";
import { count, plural } from "../../text/format";
import { AgentName } from "../agent/name";

const longestExport = 30 * 60_000;

async function readExport(owner: string) {
  return (await request(withQuery("export", { owner }), { signal: AbortSignal.timeout(longestExport) })).blob();
}

export function Erasures() {
  const { erasure } = useRoute().query;
  const [typed, setTyped] = useState("");
  const owner = typed.trim();
  const progress = useLoad(erasure ?? null, (signal) => api.erasures.read(erasure!, { signal }), 1500);
  return (
    <Page title="Export and erase" about="All that a person or an org has.">
      <div class="stack narrow">
        <section class="card padded stack">
          <label class="field">
            Person or org
            <input class="mono" placeholder="acme/@maria" autocapitalize="off" spellcheck={false} value={typed} onInput={(event) => setTyped(event.currentTarget.value)} />
          </label>
          {owner && (
            <div class="row" key={owner}>
              <Download label="Export" name={`${owner.replace("/", "-")}.tar`} read={() => readExport(owner)} />
              <Erase owner={owner} />
            </div>
          )}
        </section>
        {erasure && <Loaded from={progress}>{(found) => <Progress {...found} />}</Loaded>}
        <Recent />
      </div>
    </Page>
  );
}

const Standing = ({ status, step }: Erasure) => <span class={`status ${status === "done" ? "good" : "busy"}`}>{status === "done" ? "done" : `pending: ${step}`}</span>;

const columns: Column<Erasure>[] = [
  ["Erasures of the last 30 days", ({ id, owner }) => <a class="name" href={here({ erasure: id })}><bdi>{owner}</bdi></a>],
  ["Status", (erasure) => <Standing {...erasure} />],
  ["Asked for", ({ requested_at }) => <Time at={requested_at} />, "number"],
];

function Recent() {
  const after = useRoute().query.page;
  return (
    <Loaded from={useLoad(`erasures ${after}`, (signal) => api.erasures.list({ after, limit: 20, signal }), 5000)}>
      {({ erasures, next }) => (
        <>
          {erasures.length > 0 && <Table rows={erasures} id={({ id }) => id} columns={columns} />}
          <Pager next={next} words={["Newest", "Older"]} />
        </>
      )}
    </Loaded>
  );
}

function Erase({ owner }: { owner: string }) {
  async function run(form: FormData) {
    if (textOf(form, "again").trim() !== owner) throw new Failure(400, `That is not ${owner}. Nothing was erased.`);
    go(here({ erasure: (await api.erasures.create({ owner })).id }));
  }
  return (
    <Confirm danger label="Erase" title={`Erase ${owner}?`} run={run}>
      <p>This removes their agents, the conversations that they began, and their tokens, sign-ins and secrets, from every node. It cannot be undone.</p>
      <p>It does not reach earlier backups, or their words in conversations that others share.</p>
      <Field name="again" label="Type the name again" code required />
    </Confirm>
  );
}

function Progress(erasure: Erasure) {
  const { id, owner, waiting_for, removed, shared, unlisted = 0, requested_at } = erasure;
  const nothing = erasure.status === "done" && shared.length + unlisted === 0 && Object.values(removed).every((n) => !n);
  return (
    <section class="stack tight" aria-label="Erasure">
      <div class="row">
        <h2>The erasure of <bdi>{owner}</bdi></h2>
        <span role="status"><Standing {...erasure} /></span>
      </div>
      {waiting_for.length > 0 && <p class="notice warn">It waits for node {waiting_for.join(", ")}. A node that is down must return, or be removed.</p>}
      {nothing ? (
        <p class="notice warn" role="alert">It found no tokens, agents, conversations or files of <bdi>{owner}</bdi>. Check the spelling.</p>
      ) : (
        <Stats of={Object.entries(removed).map(([kind, n]) => [`Removed ${kind}`, count(n)])} />
      )}
      {shared.length + unlisted > 0 && (
        <div class="card panel">
          <p>They wrote in {plural(shared.length + unlisted, "conversation")} that others share. Those stay, until you clear or delete them.</p>
          {shared.map((target) => <AgentName {...target} />)}
        </div>
      )}
      <p class="hint">Erasure <span class="mono">{id}</span>, asked for at <Time at={requested_at} />.</p>
    </section>
  );
}
