// What differs between operating systems. c-shim/core/platform is the library's side of it.
import { TensorbridgeError } from '../errors.js';

export const IS_WINDOWS: boolean = process.platform === 'win32';
/** The plug-ins and the aligning allocator are built only there. */
export const IS_LINUX: boolean = process.platform === 'linux';

const CORE_FILES: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'libtensorbridge.dylib',
  win32: 'libtensorbridge.dll',
};
export const CORE_FILE: string = CORE_FILES[process.platform] ?? 'libtensorbridge.so';

/** Compilers and CMake on Windows take forward slashes, and shells and make keep them. */
export function withSlashes(path: string): string {
  return IS_WINDOWS ? path.replaceAll('\\', '/') : path;
}

export const PLANS_INSTEAD = "Make a plan with 'tensorbridge compile', and run that on the CPU.";

export function requireLinux(subject: string, remedy = PLANS_INSTEAD): void {
  if (!IS_LINUX) throw new TensorbridgeError(`tensorbridge has ${subject} only on Linux. ${remedy}`);
}
