import type { ComponentChildren } from "preact";
import { api } from "../../api/http";
import type { Template } from "../../api/shapes";
import { DefinitionDifference } from "../../parts/difference";
import { Loaded } from "../../parts/states";
import { once, useLoad } from "../../state/resource";
import { refine, useRoute } from "../../state/route";
import { plural } from "../../text/format";
import { Json } from "../../text/json";
import { ownerAndName } from "./address";

/** A template with one version's definition. Version 0 is none, and loads nothing. */
export function useVersion(id: string, version: number) {
  const load = (signal: AbortSignal) => api.templates.get(...ownerAndName(id), { version: String(version), signal });
  return useLoad(version ? `${id} ${version}` : null, load, once);
}

type Props = { template: Template; version: number; action: ComponentChildren };

/** A version, set against the live one or, if it is live, the one before it. */
export function Changes({ template: { id, live, versions }, version, action }: Props) {
  const { against: chosen } = useRoute().query;
  const others = versions.map((saved) => saved.version).filter((other) => other !== version);
  const usual = others.includes(live) ? live : (others.findLast((other) => other < version) ?? 0);
  const against = chosen ? Number(chosen) : usual;
  const [before, after] = [useVersion(id, against), useVersion(id, version)];
  return (
    <section class="card panel" aria-label="Definition">
      <div class="row">
        <h2>Version {version}</h2>
        <span class="grow" />
        <select aria-label="Compare with" value={against} onChange={(event) => refine({ against: event.currentTarget.value })}>
          <option value={0}>By itself</option>
          {others.toReversed().map((other) => <option value={other}>Changes from version {other}</option>)}
        </select>
        {action}
      </div>
      <MissingVars of={after.data} />
      <Loaded from={after}>
        {(now) => (against ? <Loaded from={before}>{(then) => <DefinitionDifference from={then.definition} to={now.definition} />}</Loaded> : <Json value={now.definition} />)}
      </Loaded>
    </section>
  );
}

export function MissingVars({ of }: { of?: Template }) {
  return (
    <>
      {Object.entries(of?.missing_vars ?? {}).map(([name, agents]) => (
        <p class="notice warn">It needs the var <code>{name}</code>, so the runs of {plural(agents, "agent")} without it would fail.</p>
      ))}
    </>
  );
}
