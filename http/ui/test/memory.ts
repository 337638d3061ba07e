import { test } from "node:test";
import { inspect, openAt, see } from "./browser";
import { api, define } from "./cluster";

test("memory is searched, and a hit leads to its file", async (t) => {
  await define("lab/notes", { model: "test:echo", memory: { scope: "agent", digest: false } });
  await api("PUT", "agents/lab/notes/files/shipping.md", "We ship on Mondays.\n\nA <b>late</b> parcel is sent again.\n");
  const page = await openAt(t, "agents/lab%2Fnotes/memory");
  await page.getByRole("searchbox").fill("zebra");
  await see(page, "No passage matches");
  await page.getByRole("searchbox").fill("late parcel");
  await see(page, "A <b>late</b> parcel is sent again.");
  await see(page, "line 3");
  await inspect(page, "memory");
  await page.getByRole("link", { name: "shipping.md" }).click();
  await see(page, "We ship on Mondays.");
});
