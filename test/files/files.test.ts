// What the library does with files, and that only core/platform knows the system.
import { copyFileSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import AdmZip from 'adm-zip';
import { describe, expect, test } from 'vitest';
import { loadModel } from '../../src/index.js';
import { readNpy } from '../../src/npy/read.js';
import { attempt, cli, fixture, QUIET_SUCCESS, ROOT, scratch, succeed } from '../support/commands.js';

const ONNX = fixture('onnx/listed-initialiser.onnx');
const plan = join(scratch(), 'net.tbm');
cli(['compile', ONNX, '-o', plan, '--trainable', '--train', 'gain']);

test('a kill, or a limit on files, leaves records of equal length and a whole plan', () => {
  const [folder, program] = [scratch(), join(scratch(), 'kills')];
  const flags = cli(['flags', '--plans-only']).trim();
  succeed('sh', ['-c', `cc "$0" -o "$1" ${flags}`, join(import.meta.dirname, 'kills.c'), program]);
  expect(attempt(program, [plan], { cwd: folder })).toEqual(QUIET_SUCCESS);
  expect(readdirSync(folder).sort()).toEqual(['limited', 'saved.tbm', 'seen']);
  for (const record of ['limited', ...readdirSync(join(folder, 'seen')).map((name) => `seen/${name}`)]) {
    const [x, y] = ['x', 'y'].map((name) => readNpy(join(folder, record, `${name}.npy`)));
    expect(y.shape).toEqual(x.shape);
    expect([...y.data.slice(-3)]).toEqual([4, 10, 18]);
  }
  loadModel(join(folder, 'saved.tbm')).close();
});

describe('save', () => {
  test('replaces a plan, through a link, and nothing else', () => {
    const [folder, model] = [scratch(), loadModel(plan)];
    const [checkpoint, old, link] = ['checkpoint.pt', 'old.tbm', 'link.tbm'].map((name) => join(folder, name));
    copyFileSync(fixture('torch/frozen.pt'), checkpoint);
    expect(() => model.save(checkpoint)).toThrow('is not a plan, and would be lost');
    expect(readFileSync(checkpoint)).toEqual(readFileSync(fixture('torch/frozen.pt')));
    writeFileSync(old, readFileSync(plan).subarray(0, 99), { mode: 0o640 });
    symlinkSync(old, link);
    model.save(link);
    loadModel(old).close();
    expect(statSync(old).mode & 0o777).toBe(0o640);
  });

  test('removes what a killed save of that file left, and only that', () => {
    const folder = scratch();
    const others = ['net.tbm.notes.partial', 'other.tbm.12.partial'];
    for (const name of [...others, 'net.tbm.123.partial', 'net.tbm.4567-0.partial'])
      writeFileSync(join(folder, name), 'x');
    loadModel(plan).save(join(folder, 'net.tbm'));
    expect(readdirSync(folder).sort()).toEqual(['net.tbm', ...others]);
  });
});

function zipped(members) {
  const zip = new AdmZip();
  for (const [name, content] of Object.entries(members)) zip.addFile(name, Buffer.from(content));
  return zip.toBuffer();
}

test.each([
  ['net.onnx.gz', gzipSync(readFileSync(ONNX)), 'gunzip'],
  ['net.tbm', gzipSync(readFileSync(plan)), 'gunzip'],
  ['net.zip', zipped({ 'net.onnx': readFileSync(ONNX) }), 'unzip'],
  ['net.pt.zip', zipped({ 'net.pt': readFileSync(fixture('torch/frozen.pt')) }), 'unzip'],
  ['net.tar', succeed('tar', ['-cf', '-', '-C', fixture('onnx'), 'gather.onnx']).stdout, 'tar -xf'],
  ['old.pt', zipped({ 'old/version': '1', 'old/model.json': '{}', 'old/code/old.py': '' }), 'PyTorch 1.2 or older'],
])('%s is not called damaged', (name, content, words) => {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  expect(() => loadModel(path)).toThrow(words);
});

test('no file of the core or the engine, outside core/platform, includes a header that some system lacks', () => {
  const everywhere =
    /^(std\w+|assert|ctype|errno|float|inttypes|limits|math|strings?|search|pthread|cpuid|immintrin|arm_neon)$/;
  const strays = ['core', 'plan', 'backends/native', 'include']
    .flatMap((part) => readdirSync(join(ROOT, 'c-shim', part), { recursive: true }).map((name) => `${part}/${name}`))
    .filter((file) => /\.[ch]$/.test(file) && !file.startsWith('core/platform/'))
    .flatMap((file) =>
      [...readFileSync(join(ROOT, 'c-shim', file), 'utf8').matchAll(/#\s*include <(.*)\.h>/g)]
        .filter(([, header]) => !everywhere.test(header))
        .map(([, header]) => `${file}: ${header}.h`),
    );
  expect(strays).toEqual([]);
});
