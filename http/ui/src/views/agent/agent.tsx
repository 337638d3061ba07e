import { agentPath } from "../../api/http";
import type { Defined, Snapshot, Summary, Target } from "../../api/types";
import { Status } from "../../parts/marks";
import { Page } from "../../parts/page";
import { Empty, Loaded } from "../../parts/states";
import { useGet } from "../../state/resource";
import { agentLink } from "../../state/route";
import { plural } from "../../text/format";
import { Log } from "../log";
import { templateLink } from "../templates/address";
import { Actions } from "./actions";
import { Awaited } from "./awaited";
import { Chat } from "./chat";
import { Conversations } from "./conversations";
import { EditDefinition } from "./definition";
import { Files } from "./files";
import { Memory } from "./memory";
import { Runs } from "./runs";
import { Spend } from "./spend";
import { Triggers } from "./triggers";

const tabs = { "": "Chat", runs: "Runs", events: "Events", definition: "Definition", triggers: "Triggers", files: "Files", memory: "Memory" };

export function Agent({ tab, ...target }: Target & { tab: string }) {
  const { agent, conversation } = target;
  const summary = useGet<Snapshot>(agentPath(target), 2000).data;
  const defined = useGet<Defined>(agentPath({ agent }, "/definition"), 5000);
  const { display_name, description, model, template } = defined.data?.definition ?? {};
  const about = [display_name, description, model].filter(Boolean).join(" · ").slice(0, 300);
  return (
    <Page
      title={agent}
      beside={summary && <Standing {...summary} />}
      about={template ? <>{about && `${about} · `}From the template <a href={templateLink(template)}>{template}</a></> : about}
      actions={summary && <Actions key={agentPath(target)} target={target} summary={summary} />}
    >
      <Loaded from={defined}>
        {(found) => (
          <>
            <nav class="tabs" aria-label="This agent">
              {Object.entries(tabs).map(([path, title]) => (
                <a href={agentLink(target, path)} aria-current={path === tab ? "page" : undefined}>{title}</a>
              ))}
            </nav>
            <div class="agent">
              <div class="stack" key={conversation ?? ""}>
                {found.missing.length > 0 && <p class="notice warn">Nothing offers {found.missing.join(", ")} at the moment.</p>}
                {found.warnings?.map((warning) => <p class="notice warn">{warning}</p>)}
                {summary?.quarantine && <p class="notice bad">No node can run this conversation, because {summary.quarantine}.</p>}
                <Tab {...{ tab, target, summary }} defined={found} />
              </div>
              <div class="stack">
                {!!summary?.deferred && <Awaited target={target} />}
                <Spend agent={agent} />
                <Conversations target={target} tab={tab} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Standing({ status, node, pending, conversation }: Summary) {
  return (
    <span class="row standing">
      {conversation && <span class="tag accent">{conversation}</span>}
      <Status is={status} />
      <span class="muted">{[node && `on node ${node}`, pending && `${plural(pending, "message")} queued`].filter(Boolean).join(" · ")}</span>
    </span>
  );
}

function Tab({ tab, target, defined, summary }: { tab: string; target: Target; defined: Defined; summary?: Snapshot }) {
  switch (tab) {
    case "":
      return <Chat target={target} retry={summary?.activity.doing.find((doing) => doing.attempt)} />;
    case "runs":
      return <Runs target={target} />;
    case "events":
      return <Log path={(query) => agentPath(target, "/events", query)} />;
    case "definition":
      return <EditDefinition agent={target.agent} />;
    case "triggers":
      return <Triggers agent={target.agent} defined={defined} />;
    case "files":
      return <Files agent={target.agent} />;
    case "memory":
      return <Memory target={target} />;
    default:
      return <Empty title="There is no such page" />;
  }
}
