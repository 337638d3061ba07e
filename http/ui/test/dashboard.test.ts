// TestDashboard, in cmd/wardrikd/e2e, runs this against three daemons and a fake model.
// The parts share that cluster, so their order matters: the first finds it empty, and the last kills a node.
const all = `views hostile access files approvals cards keyboard editing dialogs chat admin everyday outage upgrading
  attachments delegation fleet damage channels erasure memory record journey`;

for (const part of (process.env.PARTS || all).trim().split(/\s+/)) await import(`./${part}.ts`);

export {};
