import type { TestContext } from "node:test";
import { api, define, model, reply, until } from "./cluster";
import { shop, work } from "./worker";

/** Fills the cluster with what a small shop would have. */
export async function fill(t: TestContext) {
  await work(t, shop);
  await work(t, { pay_supplier: { description: "Sends a bank transfer.", run: (_, socket) => socket.terminate() } });
  await api("PUT", "secrets/HELPDESK_HOOK", { value: "not-a-real-secret" });
  await api("PUT", "secrets/HELPDESK_HOOK?owner=acme", { value: "not-a-real-secret" });
  await api("PUT", "deployment/settings", { defaults: { model }, policies: { careful: { ask: ["*"] } }, retention_days: 30 });
  await api("POST", "tokens", { name: "maria", principal: "acme/@maria", roles: ["reader", "approver"], resources: ["acme/*"] });
  await define("acme/support", {
    model,
    display_name: "Shop support",
    instructions: "You answer the customers of a homeware shop. Look an order up before you refund it.",
    tools: ["workers/*"],
    policy: { budget: { usd: 0.25 } },
    triggers: [
      { name: "digest", every: "0 9 1 1 *", timezone: "Europe/Lisbon", prompt: "Sum up last year's refunds." },
      { name: "helpdesk", webhook: { secret: "${HELPDESK_HOOK}" }, ask_in: "ticket-{id}", prompt: "Answer this ticket." },
    ],
  });
  const others = ["triage", "billing", "catalog", "returns", "@maria/notes", "reviews", "shipping", "stock", "weekly-report"];
  await Promise.all(others.map((name) => define(`acme/${name}`, { model }).then(() => reply(`acme/${name}`, "Hello"))));
  await api("POST", "agents/acme/weekly-report/stop");

  const { interrupts } = await reply("acme/support", "The teapot in order A-1042 arrived cracked. Can I have a refund?");
  await api("POST", `agents/acme/support/interrupts/${interrupts[0].id}/approve`);
  await until("the refund", async () => (await api("GET", "agents/acme/support")).status === "idle");
  await reply("acme/support", "The same happened to A-1077, so please refund that too.");
  await reply("acme/support", "Hello", "?conversation=ticket-311");

  await define("acme/payables", { model: "test:echo", tools: ["workers/*"], policy: { allow: ["*"] } });
  await reply("acme/payables", '/call workers__pay_supplier {"invoice": "INV-2291", "eur": 1840}');
}
