// The folder that programs link to: symbolic links to the core, and to a plug-in for each runtime.
import { existsSync, realpathSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf, TensorbridgeError } from '../errors.js';
import { temporarySibling } from '../files.js';
import { CXX_LIBRARY, newestCxxLibrary } from './cxx-library.js';
import { installedNvrtc, NVRTC_LINK } from './nvrtc.js';
import {
  backendPart,
  corePart,
  devicePart,
  ensurePart,
  fingerprint,
  makeCacheFolder,
  type Part,
  type Progress,
} from './parts.js';
import { cacheFolder, homeFolder } from './places.js';
import {
  findRuntimes,
  howToGet,
  RUNTIME_NAMES,
  RUNTIMES,
  type Runtime,
  type RuntimeName,
  settingFor,
} from './runtimes.js';

export const CORE_FILE = 'libtensorbridge.so.1';

export function link(target: string, path: string): void {
  if (existsSync(path) && realpathSync(path) === realpathSync(target)) return;
  makeCacheFolder(dirname(path));
  const temporary = temporarySibling(path);
  symlinkSync(target, temporary);
  renameSync(temporary, path);
}

export class Library {
  readonly runtimes: readonly Runtime[] = findRuntimes();
  /** Holds libtensorbridge.so, and under tensorbridge/ its plug-ins. */
  readonly folder: string;
  readonly includeFolder: string;
  /** The libstdc++ that a process needs in order to load every runtime. */
  readonly cxxLibrary: string | undefined = newestCxxLibrary(this.runtimes);

  constructor(private readonly progress?: Progress) {
    const core = ensurePart(corePart(), progress);
    // What `setup` installs is left out of the name, so that programs linked earlier get a later runtime too.
    const own = this.runtimes.filter(({ origin }) => origin !== 'setup').map(({ name, root }) => [name, root]);
    const settings = RUNTIME_NAMES.map((name) => process.env[settingFor(name)]);
    this.folder = join(cacheFolder(), `lib-${fingerprint(['backends'], [core, homeFolder(), own, settings])}`);
    this.includeFolder = join(core, 'include');
    for (const file of [CORE_FILE, 'libtensorbridge.so', 'libtensorbridge_align.a']) {
      link(join(core, 'lib', file), join(this.folder, file));
    }
    if (this.cxxLibrary) link(this.cxxLibrary, join(this.folder, 'tensorbridge', CXX_LIBRARY));
  }

  addBackend(name: RuntimeName): void {
    const runtime = this.runtimes.find((found) => found.name === name);
    if (!runtime)
      throw new TensorbridgeError(`it needs ${RUNTIMES[name].title}, which was not found. ${howToGet(name)}`);
    this.addPlugin(name, backendPart(runtime));
  }

  /** The plug-in that runs plans on CUDA and OpenCL. It needs neither in order to build. */
  addDevices(): void {
    this.addPlugin('device', devicePart());
    const nvrtc = installedNvrtc();
    if (nvrtc) link(nvrtc, join(this.folder, NVRTC_LINK));
  }

  private addPlugin(name: string, part: Part): void {
    const file = join('tensorbridge', `libtensorbridge_${name}.so`);
    link(join(ensurePart(part, this.progress), 'lib', file), join(this.folder, file));
  }

  /** A runtime whose plug-in does not build must not stop those who use another. */
  addEveryBackend(): void {
    this.addDevices();
    for (const { name } of this.runtimes) {
      try {
        this.addBackend(name);
      } catch (error) {
        this.progress?.(`warning: ${messageOf(error)}\nGoing on without it. To skip it, set ${settingFor(name)}=off.`);
      }
    }
  }
}
