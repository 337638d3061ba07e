// Bundles src into dist. With --check it writes nothing, and fails unless dist is what it would write.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const { outputFiles, metafile } = await build({
  entryPoints: { app: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  lineLimit: 500,
  legalComments: "none",
  metafile: true,
  write: false,
});

function licenses() {
  const folders = Object.keys(metafile.inputs).flatMap((input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
  const notice = (folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `== ${basename(folder)}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
  };
  return [...new Set(folders)].sort().map(notice).join("\n");
}

const files = new Map([...outputFiles.map((file) => [basename(file.path), file.text]), ["licenses.txt", licenses()]]);

if (process.argv.includes("--check")) {
  const present = readdirSync("dist");
  if (present.length !== files.size || present.some((name) => readFileSync(`dist/${name}`, "utf8") !== files.get(name))) {
    console.error("http/ui/dist does not match its source: run `make ui` and commit the result");
    process.exit(1);
  }
} else {
  rmSync("dist", { recursive: true, force: true });
  mkdirSync("dist");
  for (const [name, text] of files) writeFileSync(`dist/${name}`, text);
}
