/** Lists what the installed package makes public, from its exports and its `.d.ts` files. */

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const MANIFEST = require.resolve("tollgate/package.json");
export const INSTALLED = dirname(MANIFEST);

/** The text of a module's types, without comments. */
export function typesOf(module) {
  const text = readFileSync(module.replace(/\.js$/, ".d.ts"), "utf8");
  return text.replace(/^ *\/\*[\s\S]*?\*\/\n|^ *#private;\n/gm, "");
}

/** Maps each name in a module to its declaration there, or to the module that it comes from. */
function scopeOf(module) {
  const scope = new Map();
  for (const statement of typesOf(module).split(/\n(?=[a-z])/)) {
    const [, names, from] = statement.match(/^\w+ (?:type )?(\{.*\}|\*) from "(\..*)"/) ?? [];
    const [, declared] = statement.match(/^[a-z ]*?(?:class|interface|type|function) (\w+)/) ?? [];
    if (from) {
      const source = join(dirname(module), from);
      const taken = names === "*" ? exportsOf(source) : namesIn(names);
      for (const name of taken) {
        scope.set(name, { source });
      }
    } else if (declared) {
      // A class and an interface may share a name.
      const earlier = scope.get(declared)?.text ?? "";
      scope.set(declared, { text: `${earlier}${statement.trim()}\n` });
    }
  }
  return scope;
}

function namesIn(braces) {
  return braces.match(/\b(?!type\b)\w+/g) ?? [];
}

function exportsOf(module) {
  const types = typesOf(module);
  const listed = types.matchAll(/^export (?:type )?(\{.*\})/gm);
  const declared = types.matchAll(/^export (?:declare )?\w+ (\w+)/gm);
  const starred = types.matchAll(/^export (?:type )?\* from "(.*)"/gm);
  return [
    ...[...listed].flatMap(([, braces]) => namesIn(braces)),
    ...[...declared].map(([, name]) => name),
    ...[...starred].flatMap(([, from]) => exportsOf(join(dirname(module), from))),
  ];
}

/** Adds a name's declaration to `found`, and those of all the types that it mentions. */
function collect(module, name, found) {
  const scope = scopeOf(module);
  const { source, text } = scope.get(name) ?? {};
  if (source) {
    collect(source, name, found);
  } else if (text && !found.has(text)) {
    found.set(text, name);
    const mentioned = text.match(/\b[A-Z]\w*/g) ?? [];
    for (const other of new Set(mentioned.filter((each) => scope.has(each)))) {
      collect(module, other, found);
    }
  }
}

export function listing() {
  const lines = [];
  const found = new Map();
  for (const [path, file] of Object.entries(require(MANIFEST).exports)) {
    if (file.endsWith(".js")) {
      const [entry, module] = [join("tollgate", path), join(INSTALLED, file)];
      const values = Object.keys(require(entry));
      for (const name of [...new Set([...values, ...exportsOf(module)])].sort()) {
        lines.push(`${entry} exports the ${values.includes(name) ? "value" : "type"} ${name}\n`);
        collect(module, name, found);
      }
    }
  }
  const declarations = [...found].map(([text, name]) => `\n// ${name}\n${text}`).sort();
  return [...lines, ...declarations].join("").replace(/^(export )?(declare )?/gm, "");
}
