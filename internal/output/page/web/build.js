// Bundles the script and its libraries into ../dist, with the licence of each package that went in.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({
  entryPoints: { page: "src/main.ts" },
  outdir: "../dist",
  bundle: true,
  minify: true,
  lineLimit: 200,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  metafile: true,
});

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = new Set(inputs.flatMap((path) => path.match(/^node_modules\/[^/]+/) ?? []));
const licences = [...packages].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `== ${name} ${version} ==\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});
writeFileSync("../dist/licences.txt", licences.join("\n"));
