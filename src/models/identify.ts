// What a path holds. The formats that the compiler reads are recognised here, so that they need no C library.
// Anything else goes to the library's own test, core/files/identify.c, which also says what is wrong with a file.
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isJaxExport } from '../compiler/import/stablehlo/exported.js';
import { messageOf, naming, TensorbridgeError } from '../errors.js';
import { library, shim } from '../ffi/session.js';
import type { ModelFormat } from '../signature/types.js';
import { runtimeFor } from '../toolchain/runtimes.js';

/** In the order of `tb_format`. */
export const FORMATS: readonly ModelFormat[] = [
  'saved-model',
  'frozen-graph',
  'torchscript',
  'onnx',
  'tflite',
  'plan',
  'exported-program',
  'keras',
  'aot-inductor',
];

export interface ModelFile {
  readonly format: ModelFormat;
  /** The file, or a SavedModel's own folder. */
  readonly path: string;
}

/** No runtime takes these, so they run as plans. */
export const isOnlyCompiled = ({ format }: ModelFile): boolean => format === 'exported-program' || format === 'jax';

/** A zip archive ends with the list of its members. */
const LIST_BYTES = 4 << 20;
const PATH_MAX = 4096;

/** A character for each byte. A negative start counts from the end. It is empty for all but a plain file. */
function textOf(path: string, start: number, length: number): string {
  const found = statSync(path);
  if (!found.isFile()) return '';
  const [file, bytes] = [openSync(path, 'r'), Buffer.allocUnsafe(length)];
  const count = readSync(file, bytes, 0, length, start < 0 ? Math.max(0, found.size + start) : start);
  closeSync(file);
  return bytes.toString('latin1', 0, count);
}

function formatOfFile(path: string): ModelFormat | undefined {
  const head = textOf(path, 0, 8);
  if (head.startsWith('\x89TBM')) return 'plan';
  if (head.startsWith('PK')) {
    const list = textOf(path, -LIST_BYTES, LIST_BYTES);
    return list.includes('/archive_format') && !list.includes('data/aotinductor/') ? 'exported-program' : undefined;
  }
  if (head.endsWith('TFL3') || /\.tbm$/i.test(path)) return undefined;
  // A FlatBuffer starts with the place of its root.
  if (head.slice(1, 4) === '\0\0\0' && isJaxExport(readFileSync(path))) return 'jax';
  // A protobuf has no magic number, but each kind starts with its own fields. These are a SavedModel's.
  if (head.startsWith('\x08\x01\x12') && !/\.onnx$/i.test(path)) return undefined;
  return head[0] === '\x08' ? 'onnx' : ['\x0a', '\x12'].includes(head[0]) ? 'frozen-graph' : undefined;
}

function recognise(given: string): ModelFile | undefined {
  const path = basename(given) === 'saved_model.pb' ? dirname(given) : given.replace(/(?<=.)\/+$/, '');
  if (!statSync(path).isDirectory()) {
    const format = formatOfFile(path);
    return format && { format, path };
  }
  // Of numbered versions, TensorFlow Serving too takes the highest.
  const versions = readdirSync(path).filter((name) => /^\d+$/.test(name));
  const folder = [path, ...versions.sort((a, b) => Number(b) - Number(a)).map((name) => join(path, name))].find((own) =>
    existsSync(join(own, 'saved_model.pb')),
  );
  return folder === undefined ? undefined : { format: 'saved-model', path: folder };
}

function askLibrary(path: string): ModelFile {
  let core: ReturnType<typeof shim>;
  try {
    core = shim();
  } catch (error) {
    const cause =
      'it is not ONNX, a SavedModel, a .pt2, JAX or a plan. If it is packed, or a Git LFS pointer, get the model';
    throw new TensorbridgeError(`${cause} itself. Other formats need the C library: ${messageOf(error)}`);
  }
  const [format, resolved] = [[0], Buffer.alloc(PATH_MAX)];
  core.call('tb_internal_identify', path, format, resolved);
  return { format: FORMATS[format[0]], path: resolved.toString('utf8', 0, resolved.indexOf(0)) };
}

export function identifyModel(path: string): ModelFile {
  return naming(`cannot load '${path}'`, () => {
    try {
      return recognise(path) ?? askLibrary(path);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (!code) throw error;
      throw new TensorbridgeError(
        code === 'ENOENT'
          ? `there is no such file or folder. Check the path; a relative one starts at ${process.cwd()}.`
          : `it cannot be read (${messageOf(error)}). Check the path and its permissions.`,
      );
    }
  });
}

/** Also builds the back end that the model needs. */
export function prepareModel(path: string): ModelFile {
  const file = identifyModel(path);
  const runtime = runtimeFor(file.format);
  if (runtime) naming(`cannot load '${path}'`, () => library().addBackend(runtime));
  return file;
}
