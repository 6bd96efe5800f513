// Models' paths as people give them, and the files that are not what they seem.
import { cpSync, mkdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import AdmZip from 'adm-zip';
import { expect, test } from 'vitest';
import { attemptCli, cli, fixture, scratch, succeed } from '../support/commands.js';

const LFS_POINTER = 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n';

function copyOf(name, as = 'model') {
  const path = join(scratch(), as);
  cpSync(fixture('tensorflow', name), path, { recursive: true });
  return path;
}

function changed(change) {
  const path = copyOf('keras3');
  change((file) => join(path, file));
  return path;
}

function fileWith(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

function versions() {
  const folder = scratch();
  for (const [version, name] of [
    ['9', 'doubler'],
    ['10', 'keras3'],
  ])
    cpSync(fixture('tensorflow', name), join(folder, version), { recursive: true });
  mkdirSync(join(folder, '11'));
  return folder;
}

function zipped() {
  const archive = new AdmZip();
  archive.addLocalFile(fixture('twin/model.onnx'));
  return archive.toBuffer();
}

function externalPointer() {
  const path = fileWith('external.weights', LFS_POINTER).replace(/weights$/, 'onnx');
  cpSync(fixture('onnx/external.onnx'), path);
  return path;
}

function pipe() {
  const path = join(scratch(), 'pipe.pb');
  succeed('mkfifo', [path]);
  return path;
}

test.each([
  ['a trailing slash', () => `${copyOf('keras3')}//`, 'surface'],
  ['saved_model.pb itself', () => join(copyOf('keras3'), 'saved_model.pb'), 'surface'],
  ['numbered versions', versions, 'surface'],
  ['spaces, accents and patterns', () => copyOf('keras3', "modèle d'été [1] *"), 'surface'],
  ['an upper-case ending', () => copyOf('frozen/graph.pb', 'GRAPH.PB'), 'x'],
  ['no ending', () => copyOf('frozen/graph.pb', 'graph'), 'x'],
])('accepts %s', (_, make, firstInput) => {
  expect(JSON.parse(cli(['inspect', make(), '--json'])).inputs[0].name).toBe(firstInput);
});

test.each([
  ['a missing file', () => 'no/such/model', 'there is no such file'],
  ['an empty folder', scratch, 'holds no saved_model.pb'],
  ['an empty file', () => fileWith('model.pb', ''), 'it is empty'],
  ['a pipe', pipe, 'not a plain file'],
  ['some other file', () => fileWith('model.pb', '<html>'), 'not a model'],
  ['a truncated graph', () => changed((at) => truncateSync(at('saved_model.pb'), 3000)), 'damaged or cut short'],
  ['a gzipped model', () => fileWith('model.onnx.gz', gzipSync('\x08\x07')), 'gunzip'],
  ['a zipped model', () => fileWith('model.zip', zipped()), 'unzip'],
  ['an LFS pointer for external weights', externalPointer, 'git lfs pull'],
  ['an LFS pointer', () => fileWith('model.onnx', LFS_POINTER), 'git lfs pull'],
  [
    'an LFS pointer for variables',
    () => changed((at) => writeFileSync(at('variables/variables.index'), LFS_POINTER)),
    'git lfs pull',
  ],
  ['no variables', () => changed((at) => rmSync(at('variables'), { recursive: true })), 'it is missing'],
  ['no variable data', () => changed((at) => rmSync(at('variables/variables.data-00000-of-00001'))), 'it is missing'],
  [
    'truncated variables',
    () => changed((at) => truncateSync(at('variables/variables.data-00000-of-00001'), 50)),
    'damaged or cut short',
  ],
  ['a graph that is not frozen', () => fixture('tensorflow/frozen/not_frozen.pb'), 'not frozen'],
  ['a string tensor', () => fixture('tensorflow/string'), "output 'text' is a string tensor"],
  ['an .h5 file', () => fileWith('model.H5', Buffer.from('\x89HDF\r\n\x1a\n', 'latin1')), 'damaged'],
  ['a .keras file', () => fileWith('model.KERAS', 'PK\x03\x04'), 'damaged'],
])('explains %s', (_, make, cause) => {
  const path = make();
  const { status, stdout, stderr } = attemptCli(['inspect', path]);
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
  expect(stderr).toContain(path.replace(/onnx$/, ''));
  expect(stderr).toContain(cause);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test.each([
  [['signatures', '--signature', 'nope'], "no signature 'nope'. Give --signature one of 'halve', 'negate'"],
  [['tf1', '--tags', 'serve'], /Give --tags one of .*'cpu,infer'/],
  [['doubler', '--output', 'z'], "no output 'z'. It has 'y'"],
  [['doubler', '--input', 'x=float64:n,4'], 'the model has float32'],
])('lists the choices for %j', ([name, ...flags], message) => {
  const { status, stderr } = attemptCli(['inspect', fixture('tensorflow', name), ...flags]);
  expect(status).toBe(1);
  expect(stderr).toMatch(message);
});
