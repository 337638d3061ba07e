import type { Interrupt } from "../api/shapes";
import type { Target } from "../api/types";
import { agentLink } from "../state/route";
import { AgentName } from "./agent/name";

/** The runs whose calls led to a subagent's question, and then the subagent. */
export function Chain({ target, interrupt: { chain, agent, conversation } }: { target: Target; interrupt: Interrupt }) {
  if (!chain?.length) return null;
  return (
    <ol class="chain hint" aria-label="Delegated through">
      {chain.map((parent) => (
        <li>
          <a class="name" href={agentLink(parent, "runs", { run: parent.run })}>
            <bdi>{parent.agent}</bdi>
          </a>
        </li>
      ))}
      <li>
        <AgentName {...(agent ? { agent, conversation } : target)} />
      </li>
    </ol>
  );
}
