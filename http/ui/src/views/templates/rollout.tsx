import { api, Failure } from "../../api/http";
import type { Template, VersionRuns } from "../../api/shapes";
import { Confirm, Do } from "../../parts/buttons";
import { Field, textOf } from "../../parts/form";
import { Loaded } from "../../parts/states";
import { type Column, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { refine } from "../../state/route";
import { count, dollars, duration, plural, roughly } from "../../text/format";
import { ownerAndName } from "./address";
import { MissingVars, useVersion } from "./changes";

async function roll(id: string, version: number, percent: number) {
  await api.templates.rollout(...ownerAndName(id), { version, percent });
  // From here the page follows what is in use, or it would stay on a version that is later given up.
  refine({ version: null, against: null });
}

/** It asks nothing first, since whoever needs it is in a hurry, and it can be undone. */
export function RollBack({ id, version, small }: { id: string; version: number; small?: boolean }) {
  return <Do small={small} label={`Roll back to version ${version}`} run={() => roll(id, version, 100)} />;
}

export function RollOut({ template, version }: { template: Template; version: number }) {
  const { id, live, rollout, agents } = template;
  async function run(form: FormData) {
    const percent = textOf(form, "percent").trim().match(/^(\d+) ?%?$/)?.[1];
    if (!Number(percent)) throw new Failure(400, "Give a whole number from 1 to 100.");
    await roll(id, version, Number(percent));
  }
  const share = rollout?.version === version ? rollout.percent : 10;
  return (
    <Confirm label={`Roll out version ${version}`} title={`Roll out version ${version} of ${id}?`} run={run}>
      <p>It has {plural(agents, "agent")}. Those in the share get this version from their next turn.</p>
      {rollout && rollout.version !== version && <p class="notice warn">This ends the rollout of version {rollout.version}.</p>}
      <Needs id={id} version={version} />
      <Field name="percent" label="Percent of the agents" initial={String(live ? share : 100)} hint="100 makes it the live version." required />
    </Confirm>
  );
}

function Needs({ id, version }: { id: string; version: number }) {
  return <Loaded from={useVersion(id, version)}>{(found) => <MissingVars of={found} />}</Loaded>;
}

const each = (of: (sums: VersionRuns) => number, format: (n: number) => string) => (sums: VersionRuns) => (sums.runs ? format(of(sums) / sums.runs) : "–");

const columns: Column<VersionRuns>[] = [
  ["Version", ({ version }) => `Version ${version}`],
  ["Runs", ({ runs }) => count(runs), "number"],
  ["Failed", each(({ failed }) => 100 * failed, (percent) => `${count(percent)}%`), "number"],
  ["Tokens a run", each(({ tokens }) => tokens, roughly), "number"],
  ["Time a run", each(({ duration_ms }) => duration_ms, duration), "number"],
  ["Cost a run", each(({ usd }) => usd, dollars), "number"],
];

/** A rollout under way, with the runs of both versions since it began. */
export function Trial({ template }: { template: Template }) {
  const { id, live, rollout, comparison = [] } = template;
  const defines = useAccess().has("definer");
  if (!rollout) return null;
  return (
    <section class="stack tight" aria-label="Rollout">
      <div class="row">
        <h2>Version {rollout.version} goes to {rollout.percent}% of the agents</h2>
        <span class="grow" />
        {defines && <RollOut template={template} version={rollout.version} />}
        {defines && live > 0 && <RollBack id={id} version={live} />}
      </div>
      <Table rows={comparison} id={({ version }) => String(version)} columns={columns} />
    </section>
  );
}
