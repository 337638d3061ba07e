import assert from "node:assert/strict";
import { test } from "node:test";
import { button, download, inspect, open, see, signIn, visit } from "./browser";
import { define, model } from "./cluster";

test("files go with a message, and come back as they were", async (t) => {
  await define("lab/photos", { model });
  const page = await signIn(await open(t));
  const picture = { name: "screen.png", mimeType: "image/png", buffer: await page.screenshot() };
  const markup = { name: "<b>page.html", mimeType: "text/html", buffer: Buffer.from("<script>alert(1)</script>\r\n") };
  const attach = async (...files: (typeof picture)[]) => page.locator("input[type=file]").setInputFiles(files);
  await visit(page, "agents/lab%2Fphotos");

  await attach({ ...picture, buffer: Buffer.from("not a picture") });
  await button(page, "Remove screen.png").waitFor();
  await page.getByLabel("Message", { exact: true }).fill("Why does this fail?");
  await button(page, "Send").click();
  await see(page.getByRole("alert"), /image\/png|PNG/);
  await button(page, "Edit").click();
  await button(page, "Remove screen.png").click();

  await attach(picture, markup);
  await button(page, `Remove ${markup.name}`).waitFor();
  await button(page, "Send").click();
  await see(page, "How can I help");
  await see(page.locator(".bubble"), "Why does this fail?");
  await page.getByRole("img", { name: picture.name }).evaluate((image: HTMLImageElement) => image.decode());
  await inspect(page, "attachments");

  const listed = page.getByRole("listitem").filter({ hasText: markup.name });
  assert.deepEqual(await download(page, button(listed, "Download")), markup.buffer);
});
