import type { FunctionComponent } from "preact";
import type { IconName } from "./parts/marks";
import type { Access } from "./state/access";
import { Audit } from "./views/admin/audit";
import { Secrets } from "./views/admin/secrets";
import { Settings } from "./views/admin/settings";
import { Tokens } from "./views/admin/tokens";
import { Workers } from "./views/admin/workers";
import { Agents } from "./views/agents";
import { Approvals } from "./views/approvals";
import { Cluster } from "./views/cluster/cluster";

export type Section = { path: IconName; title: string; view: FunctionComponent; allowed: (access: Access) => boolean; admin?: boolean };

export const sections: Section[] = [
  { path: "cluster", title: "Cluster", view: Cluster, allowed: (access) => access.watchesCluster },
  { path: "agents", title: "Agents", view: Agents, allowed: (access) => access.has("reader") },
  { path: "approvals", title: "Approvals", view: Approvals, allowed: (access) => access.has("reader") },
  { path: "workers", title: "Workers", view: Workers, allowed: (access) => access.watchesCluster, admin: true },
  { path: "tokens", title: "Tokens", view: Tokens, allowed: (access) => access.runsCluster, admin: true },
  { path: "secrets", title: "Secrets", view: Secrets, allowed: (access) => access.has("owner"), admin: true },
  { path: "settings", title: "Settings", view: Settings, allowed: (access) => access.runsCluster, admin: true },
  { path: "audit", title: "Audit log", view: Audit, allowed: (access) => access.runsCluster, admin: true },
];
