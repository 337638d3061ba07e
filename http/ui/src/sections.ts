import type { FunctionComponent } from "preact";
import type { IconName } from "./parts/marks";
import type { Access } from "./state/access";
import { Audit } from "./views/admin/audit";
import { Channels } from "./views/admin/channels";
import { Erasures } from "./views/admin/erasure";
import { Secrets } from "./views/admin/secrets";
import { Settings } from "./views/admin/settings";
import { Tokens } from "./views/admin/tokens";
import { Workers } from "./views/admin/workers";
import { Agents } from "./views/agents";
import { Approvals } from "./views/approvals";
import { Cluster } from "./views/cluster/cluster";
import { Templates } from "./views/templates/templates";
import { Usage } from "./views/usage/usage";

type Rule = { needs: string; allowed: (access: Access) => boolean };
export type Section = Rule & { path: IconName; title: string; view: FunctionComponent; admin?: boolean };

const reads: Rule = { needs: "reader", allowed: (access) => access.has("reader") };
const owns: Rule = { needs: "owner", allowed: (access) => access.has("owner") };
const watchesCluster: Rule = { needs: "reader on deployment", allowed: (access) => access.watchesCluster };
const runsCluster: Rule = { needs: "owner on deployment", allowed: (access) => access.runsCluster };
const makesTokens: Rule = { needs: "owner on deployment, or on all of an org", allowed: (access) => access.runsCluster || access.ownsOrg };

export const sections: Section[] = [
  { path: "cluster", title: "Cluster", view: Cluster, ...watchesCluster },
  { path: "agents", title: "Agents", view: Agents, ...reads },
  { path: "approvals", title: "Approvals", view: Approvals, ...reads },
  { path: "templates", title: "Templates", view: Templates, ...reads },
  { path: "usage", title: "Usage", view: Usage, ...reads },
  { path: "workers", title: "Workers", view: Workers, ...watchesCluster, admin: true },
  { path: "channels", title: "Channels", view: Channels, ...watchesCluster, admin: true },
  { path: "tokens", title: "Tokens", view: Tokens, ...makesTokens, admin: true },
  { path: "secrets", title: "Secrets", view: Secrets, ...owns, admin: true },
  { path: "settings", title: "Settings", view: Settings, ...runsCluster, admin: true },
  { path: "erasure", title: "Export and erase", view: Erasures, ...owns, admin: true },
  { path: "audit", title: "Audit log", view: Audit, ...runsCluster, admin: true },
];
