// Reads every case's graph in one process, where `compile` would start one for each.
import { readFileSync, writeFileSync } from 'node:fs';
import { serialize } from 'node:v8';
import { prepareModel } from '../../../dist/models/identify.js';
import { scriptInProcess } from '../../../dist/models/tasks.js';
import { parseInputSpec } from '../../../dist/signature/text.js';

for (const [name, { flags }] of Object.entries(JSON.parse(readFileSync('cases.json', 'utf8')))) {
  const { path } = prepareModel(`${name}.pt`);
  writeFileSync(
    `${name}.graph`,
    serialize(scriptInProcess({ path, selection: { inputs: flags.map(parseInputSpec) } })),
  );
}
