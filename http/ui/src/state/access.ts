import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Caller, Role } from "../api/types";

/** What the caller may do. It only decides what is offered: the node checks every request. */
export class Access {
  constructor(readonly caller: Caller) {}

  has(role: Role) {
    return this.caller.roles.includes(role) || this.caller.roles.includes("owner");
  }

  reaches(resource: string) {
    return this.caller.resources.some((pattern) => matches(pattern, resource));
  }

  get watchesCluster() {
    return this.has("reader") && this.reaches("deployment");
  }

  get runsCluster() {
    return this.has("owner") && this.reaches("deployment");
  }

  /** Whether the caller owns all of some org. */
  get ownsOrg() {
    return this.has("owner") && this.caller.resources.some((pattern) => /^[^*/]+\/\*$/.test(pattern));
  }

  /** The org that the caller's first pattern names, if it names one. */
  get org() {
    return this.caller.resources[0]?.match(/^([^*/]+)\//)?.[1];
  }
}

function matches(pattern: string, name: string) {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return name === pattern;
  let at = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return name.startsWith(first) && name.slice(at).endsWith(last);
}

export const AccessContext = createContext<Access>(null!);
export const useAccess = () => useContext(AccessContext);
