import { Client } from "./wardrik/index.js"; // with a bundler: from "wardrik"

const agent = "shop/support";
const conversation = (localStorage.conversation ??= crypto.randomUUID());
const [list, form, input] = ["ol", "form", "input"].map((tag) => document.querySelector(tag));

// A token lasts an hour, so the page asks for another after half of it.
const signIn = async () => ({ ...(await (await fetch("token", { method: "POST" })).json()), at: Date.now() });
let session = await signIn();
async function token() {
  if (Date.now() - session.at > 1_800_000) session = await signIn();
  return session.token;
}
const wardrik = new Client({ url: session.urls, token });

function show(role, text) {
  return list.appendChild(Object.assign(document.createElement("li"), { className: role, textContent: text }));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const words = input.value;
  form.reset();
  show("user", words);
  const answer = show("assistant", "");
  list.ariaBusy = "true";
  try {
    for await (const text of wardrik.stream(agent, words, { conversation })) answer.append(text);
    if (!answer.textContent) answer.append("Someone at the shop is looking at this. Please come back later.");
  } catch (error) {
    show("notice", error.message);
  }
  list.ariaBusy = "false";
});

try {
  const { items } = await wardrik.agent.timeline(agent, { conversation });
  for (const item of items) {
    const steps = (item.steps ?? []).map((step) => step.text ?? "");
    if (item.kind === "user") show("user", item.text);
    else show("assistant", steps.join("\n\n"));
  }
} catch (error) {
  if (error.type !== "not_found") show("notice", error.message); // she has not written yet
}
input.disabled = false;
input.focus();
