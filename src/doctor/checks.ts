// Looks over this machine. Runtimes are really loaded, each in a child process.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf } from '../errors.js';
import { library } from '../ffi/session.js';
import { inChildProcess } from '../models/runtime.js';
import { shellWord } from '../signature/text.js';
import { cxxLibraryRevision } from '../toolchain/cxx-library.js';
import { backendPart, devicePart } from '../toolchain/parts.js';
import { PREBUILT } from '../toolchain/places.js';
import {
  cCompiler,
  cCompilerNames,
  cmakeProgram,
  cxxCompiler,
  FORTRAN_COMPILERS,
  findProgram,
  fortranCompiler,
  versionOf,
} from '../toolchain/programs.js';
import { howToGet, RUNTIME_NAMES, RUNTIMES, type Runtime, type RuntimeName } from '../toolchain/runtimes.js';
import { IS_LINUX } from '../toolchain/system.js';

interface Finding {
  /** `absent` and `note` are no fault: not everyone needs every runtime. */
  readonly verdict: 'ok' | 'absent' | 'note' | 'warning' | 'failed';
  readonly subject: string;
  readonly detail: string;
}

function checkProgram(subject: string, find: () => string, ifMissing: Finding['verdict'] = 'failed'): Finding {
  try {
    const path = find();
    return { verdict: 'ok', subject, detail: `${versionOf(path)}: ${path}` };
  } catch (error) {
    return { verdict: ifMissing, subject, detail: messageOf(error) };
  }
}

function checkPrograms(): Finding[] {
  // A Python package carries the core, and needs these only for plug-ins and for compilers other than gfortran.
  const forCore = existsSync(PREBUILT) ? 'absent' : 'failed';
  const others = FORTRAN_COMPILERS.flatMap((name) => findProgram(name) ?? []).slice(process.env.FC ? 0 : 1);
  return [
    checkProgram('Fortran', fortranCompiler),
    ...others.map((path) => checkProgram('Fortran, by --fc', () => path)),
    checkProgram('C', cCompiler, forCore),
    checkProgram('C++', cxxCompiler, 'absent'),
    checkProgram('CMake', cmakeProgram, forCore),
  ];
}

const LOADING = { subject: 'loading', remedy: 'Install it anew.', fileBytes: 0 };

function loadTogether(runtimes: readonly Runtime[]): Promise<string[]> {
  const formats = runtimes.map(({ name }) => RUNTIMES[name].formats[0]);
  return inChildProcess('versions', formats, LOADING);
}

const howToTry = (name: string): string => `'tensorbridge doctor ${name}' builds the plug-in, and tries it.`;

async function checkRuntime(name: RuntimeName, isNamed: boolean): Promise<Finding> {
  const subject = RUNTIMES[name].title;
  const runtime = library().runtimes.find((found) => found.name === name);
  if (!runtime) return { verdict: 'absent', subject, detail: howToGet(name) };
  const place = `${runtime.library} (from ${runtime.origin})`;
  try {
    const isBuilt = findProgram(...cCompilerNames()) && existsSync(backendPart(runtime).folder);
    if (!isNamed && runtime.origin !== 'setting' && !isBuilt)
      return { verdict: 'note', subject, detail: `${place}. ${howToTry(name)}` };
    library().addBackend(name);
    const [version] = await loadTogether([runtime]);
    return { verdict: 'ok', subject, detail: `${version}: ${place}` };
  } catch (error) {
    return { verdict: 'failed', subject, detail: `${place}: ${messageOf(error)}` };
  }
}

function environmentOf({ root }: Runtime): string {
  return resolve(root).replace(/\/(tensorflow|torch)$/, '');
}

async function checkCompany(working: readonly Runtime[]): Promise<Finding[]> {
  if (working.length < 2) return [];
  const subject = 'Together';
  const remedy =
    'A program that uses only one of them is safe. To use several, install them into one environment and point the ' +
    'TENSORBRIDGE_* settings at it.';
  const places = working.map((runtime) => `${RUNTIMES[runtime.name].title} in ${environmentOf(runtime)}`).join(', ');
  try {
    await loadTogether(working);
    await loadTogether(working.toReversed());
  } catch {
    return [{ verdict: 'warning', subject, detail: `${places}: they cannot be loaded into one process. ${remedy}` }];
  }
  const environments = new Set(working.filter(({ name }) => name !== 'armnn').map(environmentOf));
  if (environments.size < 2) return [{ verdict: 'ok', subject, detail: 'the runtimes load into one process' }];
  const detail = `${places}: runtimes from different environments can abort in one process. ${remedy}`;
  return [{ verdict: 'warning', subject, detail }];
}

/** Node is itself a program that has loaded the system's libstdc++, so its own copy shows the clash. */
function checkCxxLibrary(): Finding[] {
  const needed = library().cxxLibrary;
  const loaded = /\/.*libstdc\+\+\.so.*$/m.exec(readFileSync('/proc/self/maps', 'utf8'))?.[0];
  if (!needed || !loaded) return [];
  const subject = 'libstdc++';
  if (cxxLibraryRevision(loaded) >= cxxLibraryRevision(needed)) return [{ verdict: 'ok', subject, detail: loaded }];
  const detail =
    `${loaded} is older than the runtimes' own. Programs linked with 'tensorbridge flags' get the newer one. ` +
    `Start Node, or a program that loads C++ through another library, with LD_PRELOAD=${shellWord(realpathSync(needed))}`;
  return [{ verdict: 'note', subject, detail }];
}

/** Each line of the plug-in's list has a name, 1 if that device can be used, and what it is or lacks. */
async function checkDevices(isNamed: boolean): Promise<Finding[]> {
  if (!isNamed && !existsSync(devicePart().folder))
    return [{ verdict: 'note', subject: 'Devices', detail: howToTry('devices') }];
  try {
    library().addDevices();
    const [list] = await inChildProcess('versions', ['plan'], { ...LOADING, subject: 'listing the devices' });
    return [...list.matchAll(/^(\S+)\t([01])\t(.*)$/gm)].map(([, name, isUsable, detail]) => ({
      verdict: isUsable === '1' ? 'ok' : name.includes(':') ? 'warning' : 'absent',
      subject: `Device ${name}`,
      detail,
    }));
  } catch (error) {
    return [{ verdict: 'warning', subject: 'Devices', detail: messageOf(error) }];
  }
}

/** A plug-in takes up to a minute to build, so one is built only if it is named, here or by a setting. */
export async function examine(named: readonly string[]): Promise<Finding[]> {
  const findings = checkPrograms();
  try {
    findings.push({ verdict: 'ok', subject: 'Library', detail: `with the native engine: ${library().folder}` });
  } catch (error) {
    return [...findings, { verdict: 'failed', subject: 'Library', detail: messageOf(error) }];
  }
  if (!IS_LINUX) {
    const detail = 'Runtimes and devices are only for Linux. Plans run on the CPU.';
    return [...findings, { verdict: named.length ? 'failed' : 'absent', subject: 'Plug-ins', detail }];
  }
  const working: Runtime[] = [];
  for (const name of RUNTIME_NAMES) {
    const finding = await checkRuntime(name, named.includes(name));
    findings.push(finding);
    if (finding.verdict === 'ok') working.push(...library().runtimes.filter((runtime) => runtime.name === name));
  }
  findings.push(...(await checkCompany(working)), ...checkCxxLibrary());
  return [...findings, ...(await checkDevices(named.includes('devices')))];
}
