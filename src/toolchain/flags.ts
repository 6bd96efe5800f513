import { createHash } from 'node:crypto';
import { lstatSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { writeFileAtomically } from '../files.js';
import { makeFolder } from '../folders.js';
import { Library } from './library.js';
import { ensurePart, fortranPart, type Progress } from './parts.js';
import { IS_LINUX, IS_WINDOWS, requireLinux, withSlashes } from './system.js';

interface BuildFlags {
  readonly compile: readonly string[];
  readonly link: readonly string[];
}

interface FlagOptions {
  /** The Fortran compiler's path; without one, the flags are for C. */
  readonly compiler?: string;
  readonly alignAllocate?: boolean;
  /** Links the core's shared library, which then must stay in the cache. */
  readonly shared?: boolean;
  readonly plansOnly?: boolean;
  readonly progress?: Progress;
  /** One that is set up already, with the plug-ins that the program needs. */
  readonly library?: Library;
}

const ALIGN_FLAGS = [
  '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--undefined=__wrap_malloc',
  '-ltensorbridge_align',
];

function staticCore(folder: string): string[] {
  // Threads keep pointers to the core's functions, so a shared library that takes it in must never be unloaded.
  if (IS_LINUX) return ['-l:libtensorbridge.a', '-lm', '-ldl', '-lpthread', '-Wl,-z,nodelete'];
  return [join(folder, 'libtensorbridge.a'), '-lpthread'];
}

// A generated module's `train` needs assumed rank, which Flang 19 has only on request.
const ASSUMED_RANK = ['-mmlir', '-allow-assumed-rank'];

const MPI_WRAPPER = /^(mpi|ftn$)/;
// MPI_Init can load the system's libstdc++ with a plug-in. Linking it has the run path's newer one loaded first.
const EARLY_CXX_LIBRARY = '-Wl,--push-state,--no-as-needed,-l:libstdc++.so.6,--pop-state';

function runPath(folder: string): string[] {
  return folder.includes(',') ? ['-Xlinker', '-rpath', '-Xlinker', folder] : [`-Wl,-rpath,${folder}`];
}

function moduleFolder(compiler: string, progress?: Progress): string {
  const parent = join(ensurePart(fortranPart(compiler), progress), 'lib', 'tensorbridge');
  return join(parent, readdirSync(parent)[0]);
}

function pluginFlags({ folder, cxxLibrary }: Library, compiler = ''): string[] {
  return [
    ...(cxxLibrary && MPI_WRAPPER.test(basename(compiler)) ? [EARLY_CXX_LIBRARY] : []),
    ...runPath(folder),
    // A program that links libstdc++ itself finds the runtimes' newer one here.
    ...runPath(join(folder, 'tensorbridge')),
  ];
}

/** Builds what is missing, and gives the flags as separate arguments. */
export function buildFlags(options: FlagOptions): BuildFlags {
  if (options.alignAllocate) requireLinux('--align-allocate', 'Leave it out: plans need no alignment.');
  if (options.shared && IS_WINDOWS)
    throw new TensorbridgeError('--shared needs a run path, which Windows lacks. Leave it out.');
  const { compiler, alignAllocate, shared, plansOnly, progress, library = new Library(progress) } = options;
  const modules = compiler && moduleFolder(compiler, progress);
  if (!plansOnly && !options.library) library.addEveryBackend();
  return {
    compile: [
      ...(modules ? [`-I${modules}`] : []),
      `-I${library.includeFolder}`,
      ...(modules?.endsWith('LLVMFlang-19') ? ASSUMED_RANK : []),
    ],
    link: [
      ...(modules ? [`-L${modules}`, '-ltensorbridge_fortran'] : []),
      `-L${library.coreFolder}`,
      ...(shared ? ['-ltensorbridge'] : staticCore(library.coreFolder)),
      ...(alignAllocate ? ALIGN_FLAGS : []),
      ...(library.hasPlugins ? pluginFlags(library, compiler) : shared ? runPath(library.coreFolder) : []),
    ],
  };
}

const SURVIVES_SHELL = /^[^\s'"\\$`*?[\]()<>|&;#]*$/;

function privateTemporaryFolder(): string {
  if (IS_WINDOWS) return tmpdir(); // each user has their own
  const uid = process.getuid?.();
  const folder = join(SURVIVES_SHELL.test(tmpdir()) ? tmpdir() : '/tmp', `tensorbridge-${uid}`);
  makeFolder(folder, 0o700);
  const found = lstatSync(folder);
  if (found.isDirectory() && found.uid === uid && (found.mode & 0o077) === 0) return folder;
  throw new TensorbridgeError(`${folder} is not private to you. Remove it, or set TMPDIR to another folder.`);
}

/** One line for `$(...)`. No quoting survives that, so flags with a space in them go in a compiler's @file. */
export function flagLine(given: readonly string[]): string {
  const flags = given.map(withSlashes);
  if (flags.every((flag) => SURVIVES_SHELL.test(flag))) return flags.join(' ');
  const content = flags.map((flag) => `"${flag.replace(/["\\]/g, '\\$&')}"\n`).join('');
  const file = join(privateTemporaryFolder(), createHash('sha256').update(content).digest('hex').slice(0, 16));
  writeFileAtomically(file, content);
  return `@${withSlashes(file)}`;
}
