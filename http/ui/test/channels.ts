import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { inspect, openAt, see } from "./browser";
import { api } from "./cluster";

test("a channel shows its health and its rooms", async (t) => {
  const slack = createServer((_, response) => response.setHeader("Content-Type", "application/json").end('{"ok": false, "error": "token_revoked"}'));
  await once(slack.listen(0, "127.0.0.1"), "listening");
  const settings = await api("GET", "deployment/settings");
  t.after(async () => {
    await api("PUT", "deployment/settings", settings);
    slack.close();
  });
  const page = await openAt(t, "channels");
  await see(page, "No channels");

  await api("PUT", "secrets/SLACK", { value: "not-a-real-secret" });
  const api_url = `http://127.0.0.1:${(slack.address() as AddressInfo).port}/`;
  await api("PUT", "deployment/settings", { ...settings, channels: { slack: { type: "slack", token: "${SLACK}", signing_secret: "${SLACK}", api_url } } });
  await see(page, "token_revoked");

  // Binding a room takes a whole Slack, which the channel's own tests have.
  const rooms = ["support", "<b>sales</b>"].map((name) => ({ id: name, name, agent: { id: "acme/support" }, answers: "mentions" }));
  await page.route("**/v1/channels", async (route) => {
    const { channels } = await (await route.fetch()).json();
    await route.fulfill({ json: { channels: [{ ...channels[0], rooms }] } });
  });
  await see(page, "#<b>sales</b>");
  await inspect(page, "channels");
  await page.getByRole("searchbox").fill("sales");
  await page.getByText("#support").waitFor({ state: "detached" });
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
