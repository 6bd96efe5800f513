// Reads the graph of every traced model in the current folder in one process, where `compile` would start one for each.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { serialize } from 'node:v8';
import { scriptInProcess } from '../../../dist/models/tasks.js';

for (const list of readdirSync('.').filter((name) => name.endsWith('.json'))) {
  for (const { file, route, cases } of JSON.parse(readFileSync(list, 'utf8')).models) {
    if (route !== 'traced' || existsSync(`${file}.graph`)) continue;
    const inputs = cases
      .flatMap(({ calls }) => calls[0].inputs)
      .map(({ dtype, shape }, at) => ({ name: `x${at}`, dtype, shape }));
    let read;
    try {
      read = scriptInProcess({ path: file, selection: { inputs } });
    } catch (error) {
      read = { unread: error.message };
    }
    writeFileSync(`${file}.graph`, serialize(read));
  }
}
