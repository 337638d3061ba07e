import { useState } from "preact/hooks";
import { withQuery } from "../api/http";
import type { Inbox } from "../api/types";
import { Page } from "../parts/page";
import { Search } from "../parts/search";
import { Empty, Loaded } from "../parts/states";
import { Pager } from "../parts/table";
import { useGet } from "../state/resource";
import { useRoute } from "../state/route";
import { count } from "../text/format";
import { Question } from "./question";
import { useSteady } from "./steady";

export function Approvals() {
  const { page, search } = useRoute().query;
  const path = withQuery("inbox", { search, after: page, limit: 20 });
  const inbox = useGet<Inbox>(path, 2000);
  const [cleared, setCleared] = useState(0);
  return (
    <Page title="Approvals" about="What agents are waiting for, oldest first. An approved call runs exactly as it is shown.">
      <div class="row narrow" role="search">
        <Search label="Agent, tool, sender or arguments" />
        <span class="muted grow cut">{inbox.data && `${count(inbox.data.total)} ${search ? "found" : "waiting"}`}</span>
        <button onClick={() => setCleared(cleared + 1)}>Clear decided</button>
      </div>
      <Loaded from={inbox}>{(found) => <Cards key={`${path}#${cleared}`} {...found} />}</Loaded>
    </Page>
  );
}

function Cards({ waiting, total, next }: Inbox) {
  const { search } = useRoute().query;
  const cards = useSteady(waiting, ({ agent, conversation, interrupt }) => JSON.stringify([agent.id, conversation, interrupt.id]));
  const elsewhere = total - cards.filter((card) => !card.gone).length;
  return (
    <div class="stack narrow">
      {cards.map(({ key, row, gone }) => (
        <Question key={key} target={{ agent: row.agent.id, conversation: row.conversation }} interrupt={row.interrupt} asked={row} gone={gone} />
      ))}
      {!total && (
        <Empty title={search ? "Nothing matches" : "Nothing is waiting"}>
          <p>A call that changes things stops here, unless its agent's policy allows it.</p>
        </Empty>
      )}
      {elsewhere > 0 && <p class="muted">{count(elsewhere)} more waiting on other pages.</p>}
      <Pager next={next} />
    </div>
  );
}
