// The folder that programs link to: symbolic links to the core, and to a plug-in for each runtime.
import { existsSync, readdirSync, realpathSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../errors.js';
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
  RUNTIME_NAMES,
  RUNTIMES,
  type Runtime,
  type RuntimeName,
  requireRuntime,
  settingFor,
} from './runtimes.js';
import { IS_LINUX } from './system.js';

export function link(target: string, path: string): void {
  if (existsSync(path) && existsSync(target) && realpathSync(path) === realpathSync(target)) return;
  makeCacheFolder(dirname(path));
  const temporary = temporarySibling(path);
  symlinkSync(target, temporary);
  renameSync(temporary, path);
}

/** Runtimes are looked for only when they are asked about, as that starts Python. */
export class Library {
  /** Holds the core alone, which is all that plans on the CPU need. */
  readonly coreFolder: string;
  readonly includeFolder: string;
  hasPlugins = false;
  #runtimes?: readonly Runtime[];
  #folder?: string;

  constructor(private readonly progress?: Progress) {
    const core = ensurePart(corePart(), progress);
    this.coreFolder = join(core, 'lib');
    this.includeFolder = join(core, 'include');
  }

  get runtimes(): readonly Runtime[] {
    this.#runtimes ??= findRuntimes();
    return this.#runtimes;
  }

  /** The libstdc++ that a process needs in order to load every runtime. */
  get cxxLibrary(): string | undefined {
    return newestCxxLibrary(this.runtimes);
  }

  /** Holds the core, and under tensorbridge/ its plug-ins. */
  get folder(): string {
    if (!IS_LINUX) return this.coreFolder;
    if (this.#folder) return this.#folder;
    // What `setup` installs is left out of the name, so that programs linked earlier get a later runtime too.
    const own = this.runtimes.filter(({ origin }) => origin !== 'setup').map(({ name, root }) => [name, root]);
    const settings = RUNTIME_NAMES.map((name) => process.env[settingFor(name)]);
    const facts = [this.coreFolder, homeFolder(), own, settings];
    const [folder, cxxLibrary] = [join(cacheFolder(), `lib-${fingerprint(['backends'], facts)}`), this.cxxLibrary];
    for (const file of readdirSync(this.coreFolder))
      if (file.startsWith('lib')) link(join(this.coreFolder, file), join(folder, file));
    if (cxxLibrary) link(cxxLibrary, join(folder, 'tensorbridge', CXX_LIBRARY));
    this.#folder = folder;
    return folder;
  }

  addBackend(name: RuntimeName): void {
    this.addPlugin(backendPart(requireRuntime(name)));
  }

  /** The plug-in that runs plans on CUDA and OpenCL. It needs neither in order to build. */
  addDevices(): void {
    this.addPlugin(devicePart());
    const nvrtc = installedNvrtc();
    if (nvrtc) link(nvrtc, join(this.folder, NVRTC_LINK));
  }

  private addPlugin(part: Part): void {
    const file = join('tensorbridge', `libtensorbridge_${part.name}.so`);
    link(join(ensurePart(part, this.progress), 'lib', file), join(this.folder, file));
    this.hasPlugins = true;
  }

  /** A runtime whose plug-in does not build must not stop those who use another. */
  addEveryBackend(): void {
    if (!IS_LINUX) return;
    this.addDevices();
    for (const { name } of this.runtimes) {
      try {
        this.addBackend(name);
      } catch (error) {
        const skip = `To skip it, use --plans-only or set ${settingFor(name)}=off.`;
        this.progress?.(
          `warning: ${messageOf(error)}\nGoing on without ${RUNTIMES[name].title}, which plans do not need. ${skip}`,
        );
      }
    }
  }
}
