// TestPackages, in cmd/wardrikd/e2e, sets this stage: three daemons, a fake model, and a way to kill a node.
import { Client } from "wardrik";

export const stage = JSON.parse(process.env.WARDRIK_STAGE);
export const client = (options) => new Client({ url: stage.urls, token: stage.token, ...options });

async function direct(action) {
  const response = await fetch(`${stage.control}/${action}`, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
}

/** Kills the first node, which is the one that a new client uses, and lets a held answer go on. */
export const killFirstNode = () => direct("kill");
export const restartFirstNode = () => direct("restart");
export const calling = (tool, input = {}) => `/call workers__${tool} ${JSON.stringify(input)}`;
