import { withQuery } from "../api/http";
import type { Interrupts } from "../api/types";
import { Page } from "../parts/page";
import { Empty, Loaded } from "../parts/states";
import { Pager } from "../parts/table";
import { useGet } from "../state/resource";
import { useRoute } from "../state/route";
import { useSteady } from "./steady";
import { Question } from "./question";

export function Approvals() {
  const { page } = useRoute().query;
  const inbox = useGet<Interrupts>(withQuery("interrupts", { after: page, limit: 20 }), 2000);
  return (
    <Page title="Approvals" about="What agents are waiting for. An approved call runs exactly as it is shown.">
      <Loaded from={inbox}>{(found) => <Inbox key={page} {...found} />}</Loaded>
    </Page>
  );
}

function Inbox({ interrupts, next }: Interrupts) {
  const { rows, settling } = useSteady(interrupts, (row) => row.interrupt.id);
  return (
    <div class="stack narrow">
      {!rows.length && (
        <Empty title="Nothing is waiting">
          <p>A call that changes things stops here, unless its agent's policy allows it.</p>
        </Empty>
      )}
      {rows.map(({ agent, conversation, interrupt }) => (
        <Question key={interrupt.id} target={{ agent: agent.id, conversation }} interrupt={interrupt} named paused={settling} />
      ))}
      <Pager next={next} />
    </div>
  );
}
