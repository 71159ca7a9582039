// Bundles CodeMirror into the page, with the licences of all that goes into it.
// packaging/notices.sh reads those from the first comment.
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const outfile = "static/bundle/codemirror.js";
const { metafile } = buildSync({
  entryPoints: ["editor/codemirror.js"],
  bundle: true,
  minify: true,
  format: "esm",
  metafile: true,
  outfile,
});

const packages = new Set(Object.keys(metafile.inputs).flatMap((file) => file.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = new Set([...packages].map((folder) => readFileSync(`${folder}/LICENSE`, "utf8")));
writeFileSync(outfile, `/*!\n${[...licences].join("\n")}\n*/\n${readFileSync(outfile, "utf8")}`);
