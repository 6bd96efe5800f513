// Where a plan came from. None of it is a date or a folder's name, so one model gives the same bytes anywhere.
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Facts, Statements } from '../compiler/emit/tbm/about.js';
import type { OpenModel } from '../compiler/import/common/ports.js';
import { decodeModel } from '../compiler/import/onnx/schema.js';
import { decodeSavedModel } from '../compiler/import/tensorflow/schema.js';
import { PACKAGE_ROOT } from '../toolchain/places.js';
import type { ModelFile } from './identify.js';

interface Origin {
  /** The main file, and then those with its weights, by their names in `folder`. */
  readonly parts: readonly string[];
  readonly folder: string;
  readonly exporter?: string;
  readonly meta?: Facts;
}

/** Longer texts are a model's data, and no facts about it. */
const MOST_FACT_BYTES = 4096;

async function originOf({ format, path }: ModelFile): Promise<Origin> {
  const lone = { folder: dirname(path), parts: [basename(path)] };
  const within = (name: string) => (existsSync(join(path, name)) ? readdirSync(join(path, name)).sort() : []);
  if (format === 'onnx') {
    const { producer, version, graph } = decodeModel(readFileSync(path), path);
    const external = graph?.initialisers.flatMap((own) => own.external.filter(({ key }) => key === 'location')) ?? [];
    const parts = [...new Set([...lone.parts, ...external.map(({ value }) => value)])];
    return { ...lone, parts, exporter: `${producer} ${version}` };
  }
  if (format === 'saved-model') {
    const [first] = decodeSavedModel(readFileSync(join(path, 'saved_model.pb')), path).metaGraphs;
    const parts = ['saved_model.pb', ...within('variables').map((name) => `variables/${name}`)];
    return { folder: path, parts, exporter: `tensorflow ${first.information?.version ?? ''}` };
  }
  if (format === 'exported-program' || format === 'torchscript') {
    const archive = new (await import('../compiler/import/torch/exported/archive.js')).Archive(path);
    const program = archive.has('models/model.json') ? archive.read('models/model.json').toString() : '';
    const [, version = ''] = /"torch_version": *"([^"]*)"/.exec(program) ?? [];
    return { ...lone, exporter: `pytorch ${version}`, meta: archive.extraTexts() };
  }
  // Keras can save to a folder.
  return statSync(path).isDirectory() ? { folder: path, parts: ['config.json', 'model.weights.h5'] } : lone;
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 22 })) hash.update(chunk);
  return hash.digest('hex');
}

/** Of a model that has compiled. `file` is the one that the user gave. */
export async function provenanceOf(file: ModelFile, { metadata }: OpenModel): Promise<Statements> {
  const { folder, parts, exporter, meta = metadata ?? new Map<string, string>() } = await originOf(file);
  const about = new Map([['source', parts[0]]]);
  for (const part of parts) {
    // Weights that no output needs may be missing.
    if (/(^|\/)\.\.\//.test(part) || !statSync(join(folder, part), { throwIfNoEntry: false })?.isFile()) continue;
    about.set(part === parts[0] ? 'source sha256' : `sha256 of ${part}`, await sha256Of(join(folder, part)));
  }
  if (exporter?.trim()) about.set('exporter', exporter.trim().replaceAll('\0', ''));
  about.set('tensorbridge', JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')).version);
  const isFact = (text: string): boolean => Buffer.byteLength(text) <= MOST_FACT_BYTES && !text.includes('\0');
  return { about, meta: new Map([...meta].filter((pair) => pair.every(isFact))) };
}
