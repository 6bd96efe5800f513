// Each part of the library is built once for its sources and tools, in a cache folder named by their hash. A part
// appears by one rename, so processes that build at the same time cannot see or make half of one.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { messageOf, TensorbridgeError } from '../errors.js';
import { temporarySibling } from '../files.js';
import { makeFolder } from '../folders.js';
import { buildComponent, type Component } from './cmake.js';
import { buildWithGfortran } from './gfortran.js';
import { cacheFolder, PREBUILT, PREBUILT_FORTRAN, SHIM_SOURCE } from './places.js';
import { cCompiler, outputOf, versionOf } from './programs.js';
import { RUNTIMES, type Runtime } from './runtimes.js';
import { IS_LINUX, requireLinux } from './system.js';

export type Progress = (message: string) => void;

export interface Part extends Component {
  /** The prefix that it is, or will be, installed in. */
  readonly folder: string;
  /** Takes the place of CMake. */
  readonly build?: (prefix: string) => void;
}

export function filesUnder(path: string): string[] {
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

function partOf(component: Component, sources: readonly string[], facts: readonly unknown[]): Part {
  const hash = fingerprint(['CMakeLists.txt', 'cmake', ...sources], facts);
  return { ...component, folder: join(cacheFolder(), 'parts', `${component.name}-${hash}`) };
}

/** One that needs only a C compiler, and that a Python package therefore carries. */
function plainPart(component: Component, sources: readonly string[]): Part {
  if (existsSync(PREBUILT)) return { ...component, folder: PREBUILT };
  // A package must not take in what was built with other flags, such as -march=native.
  return partOf(component, sources, [identityOf(cCompiler()), ...(process.env.CFLAGS?.split(' ') ?? [])]);
}

export function corePart(): Part {
  const targets = ['tensorbridge_shared', 'tensorbridge_static', ...(IS_LINUX ? ['tensorbridge_align'] : [])];
  const sources = ['include', 'core', 'align', 'plan', 'backends/native'];
  return plainPart({ name: 'core', title: 'the C library', targets }, sources);
}

export function backendPart(runtime: Runtime): Part {
  const { name, root, library } = runtime;
  const shared = readdirSync(join(SHIM_SOURCE, 'backends')).filter((file) => file.includes('.'));
  const sources = ['include', ...[name, ...shared].map((entry) => `backends/${entry}`)];
  const facts = [identityOf(cCompiler()), process.env.CXX, root, identityOf(library)];
  return partOf({ name, title: `the ${RUNTIMES[name].title} back end`, runtime }, sources, facts);
}

export function devicePart(): Part {
  requireLinux('devices');
  const sources = ['include', 'plan', 'core/platform', 'backends/device'];
  return plainPart({ name: 'device', title: 'the back end for devices' }, sources);
}

export function fortranPart(fortranCompiler: string): Part {
  const title = `module tensorbridge for ${basename(fortranCompiler)}`;
  // gfortran and the wrappers around it, such as mpif90, share one build. Another wrapper shows its compiler's version.
  const frontEnd = outputOf(fortranCompiler, ['-print-prog-name=f951']) ?? '';
  const version = versionOf(fortranCompiler);
  const facts = [identityOf(isAbsolute(frontEnd) ? frontEnd : fortranCompiler), version];
  const part = partOf({ name: 'fortran', title, fortranCompiler }, ['fortran'], facts);
  if (!existsSync(PREBUILT_FORTRAN) || !version.startsWith('GNU Fortran')) return part;
  return { ...part, build: (prefix) => buildWithGfortran(title, fortranCompiler, prefix) };
}

export function makeCacheFolder(folder: string): void {
  try {
    makeFolder(folder);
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
    if (part.build) part.build(prefix);
    else buildComponent(part, prefix);
    renameSync(prefix, part.folder);
  } catch (error) {
    if (!existsSync(part.folder)) throw error; // otherwise another process got there first
  } finally {
    rmSync(prefix, { recursive: true, force: true });
  }
  return part.folder;
}
