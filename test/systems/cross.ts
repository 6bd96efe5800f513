/** Builds for another system with CMake, as a user there would. */
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { ROOT, scratch, succeed } from '../support/commands.js';

function build(source, folder, settings) {
  const definitions = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  succeed('cmake', ['-S', source, '-B', folder, ...definitions]);
  succeed('cmake', ['--build', folder, '--parallel', `${availableParallelism()}`], { timeout: 590_000 });
  return folder;
}

/** Gives the prefix that the library is installed in. Its objects are kept for the next run. */
export function installLibrary(name, settings) {
  const [folder, prefix] = [join(ROOT, 'build/other-systems', name), join(scratch(), 'installed here')];
  build(join(ROOT, 'c-shim'), folder, { ...settings, TENSORBRIDGE_WERROR: 'ON', CMAKE_RULE_MESSAGES: 'OFF' });
  succeed('cmake', ['--install', folder, '--prefix', prefix]);
  return prefix;
}

/** Gives the folder of the program `files`, which find_package has linked to the library. */
export const buildUser = (prefix, settings) =>
  build(join(import.meta.dirname, 'user'), scratch(), { ...settings, CMAKE_PREFIX_PATH: prefix });
