import type { Target } from "../../api/types";
import { agentLink } from "../../state/route";

export function AgentName(target: Target) {
  return (
    <a class="name" href={agentLink(target)}>
      <bdi>{target.agent}</bdi>
      {target.conversation && <bdi class="muted"> › {target.conversation}</bdi>}
    </a>
  );
}
