import { Failure, type Query } from "../../api/http";
import { link } from "../../state/route";

export const templateLink = (id: string, query: Query = {}) => link(`templates/${encodeURIComponent(id)}`, query);

/** A template's ID as the API's routes take it. */
export function ownerAndName(id: string): [owner: string, name: string] {
  const [owner, name, ...rest] = id.split("/");
  if (!owner || !name || rest.length || [owner, name].some((part) => /^\.\.?$/.test(part))) {
    throw new Failure(400, "A template's ID is an org and a name, such as acme/triage.");
  }
  return [owner, name];
}
