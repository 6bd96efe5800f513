// Each part of the library is built once for its sources and tools, in a cache folder named by their hash. A part
// appears by one rename, so processes that build at the same time cannot see or make half of one.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf, TensorbridgeError } from '../errors.js';
import { temporarySibling } from '../files.js';
import { buildShim, type ShimBuild } from './cmake.js';
import { cacheFolder, SHIM_SOURCE } from './places.js';
import { cCompiler, versionOf } from './programs.js';
import { RUNTIMES, type Runtime } from './runtimes.js';

export type Progress = (message: string) => void;

export interface Part {
  /** The prefix that it is, or will be, installed in. */
  readonly folder: string;
  readonly title: string;
  readonly build: Omit<ShimBuild, 'prefix' | 'purpose'>;
}

function filesUnder(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => filesUnder(join(path, name)));
}

/** A short hash of some of c-shim's sources, and of whatever else a build depends on. */
export function fingerprint(sources: readonly string[], facts: readonly unknown[]): string {
  const hash = createHash('sha256').update(JSON.stringify([process.arch, facts]));
  for (const file of sources.flatMap((source) => filesUnder(join(SHIM_SOURCE, source))))
    hash.update(readFileSync(file));
  return hash.digest('hex').slice(0, 16);
}

function identityOf(file: string): unknown {
  const { size, mtimeMs } = statSync(file);
  return [realpathSync(file), size, mtimeMs];
}

function partFolder(name: string, sources: readonly string[], facts: readonly unknown[]): string {
  return join(cacheFolder(), 'parts', `${name}-${fingerprint(['CMakeLists.txt', ...sources], facts)}`);
}

export function corePart(): Part {
  return {
    folder: partFolder('core', ['include', 'core', 'align', 'plan', 'backends/native'], [identityOf(cCompiler())]),
    title: 'the C library',
    build: {
      only: { component: 'core', targets: ['tensorbridge_shared', 'tensorbridge_static', 'tensorbridge_align'] },
    },
  };
}

export function backendPart(runtime: Runtime): Part {
  const { name, root, library } = runtime;
  const shared = readdirSync(join(SHIM_SOURCE, 'backends')).filter((file) => file.includes('.'));
  const sources = ['include', 'cmake/backends.cmake', ...[name, ...shared].map((entry) => `backends/${entry}`)];
  return {
    folder: partFolder(name, sources, [identityOf(cCompiler()), process.env.CXX, root, identityOf(library)]),
    title: `the ${RUNTIMES[name].title} back end`,
    build: { runtimes: [runtime], only: { component: name, targets: [`tensorbridge_${name}`] } },
  };
}

export function devicePart(): Part {
  const sources = ['include', 'plan', 'cmake/backends.cmake', 'backends/device'];
  return {
    folder: partFolder('device', sources, [identityOf(cCompiler())]),
    title: 'the back end for devices',
    build: { only: { component: 'device', targets: ['tensorbridge_device'] } },
  };
}

export function fortranPart(compiler: string): Part {
  return {
    // A wrapper such as mpif90 stays the same file when the compiler behind it changes.
    folder: partFolder('fortran', ['fortran'], [identityOf(compiler), versionOf(compiler)]),
    title: `module tensorbridge for ${basename(compiler)}`,
    build: { fortranCompiler: compiler, only: { component: 'fortran', targets: ['tensorbridge_fortran'] } },
  };
}

export function makeCacheFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new TensorbridgeError(
      `cannot make the cache (${messageOf(error)}). Set XDG_CACHE_HOME to a writable folder.`,
    );
  }
}

/** Builds the part unless the cache has it, and returns its folder. */
export function ensurePart(part: Part, progress?: Progress): string {
  if (existsSync(part.folder)) return part.folder;
  makeCacheFolder(dirname(part.folder));
  progress?.(`building ${part.title}, once`);
  const prefix = temporarySibling(part.folder);
  try {
    buildShim({ ...part.build, prefix, purpose: `build ${part.title}` });
    renameSync(prefix, part.folder);
  } catch (error) {
    if (!existsSync(part.folder)) throw error; // otherwise another process got there first
  } finally {
    rmSync(prefix, { recursive: true, force: true });
  }
  return part.folder;
}
