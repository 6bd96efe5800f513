// Reads the graph of every traced model in the current folder in one process, where `compile` would start one for each.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { serialize } from 'node:v8';
import AdmZip from 'adm-zip';
import { prepareModel } from '../../../dist/models/identify.js';
import { scriptInProcess } from '../../../dist/models/tasks.js';

for (const list of readdirSync('.').filter((name) => name.endsWith('.json'))) {
  for (const { file, route, cases } of JSON.parse(readFileSync(list, 'utf8')).models) {
    if (route !== 'traced' || existsSync(`${file}.graph`)) continue;
    // The tracer makes up the arguments' names.
    const code = new AdmZip(file).getEntries().find(({ entryName }) => entryName.endsWith('.py'));
    const names = code
      .getData()
      .toString()
      .match(/\w+(?=: Tensor[,)])/g);
    const inputs = cases
      .flatMap(({ calls }) => calls[0].inputs)
      .map(({ dtype, shape }, at) => ({ name: names[at], dtype, shape }));
    // If LibTorch crashes on this one, the next run goes on behind it.
    writeFileSync(`${file}.graph`, serialize({ unread: 'LibTorch crashes on it' }));
    let read;
    try {
      read = scriptInProcess({ path: prepareModel(file).path, selection: { inputs } });
    } catch (error) {
      read = { unread: error.message };
    }
    writeFileSync(`${file}.graph`, serialize(read));
  }
}
