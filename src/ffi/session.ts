// The one copy of the C library that this process uses.
import { Library } from '../toolchain/library.js';
import type { Progress } from '../toolchain/parts.js';
import { Shim } from './shim.js';

let builtLibrary: Library | undefined;
let openedShim: Shim | undefined;
let buildProgress: Progress | undefined;

/** Builds, and other slow steps, are silent unless this is called first. */
export function reportBuildsTo(progress: Progress): void {
  buildProgress = progress;
}

export function report(message: string): void {
  buildProgress?.(message);
}

export function library(): Library {
  builtLibrary ??= new Library(buildProgress);
  return builtLibrary;
}

/** The plug-in for devices is built on first use. */
export function prepareDevice(device: string | undefined): void {
  if (device && device !== 'cpu') library().addDevices();
}

/** A child process is told the folder, so that it need not look for runtimes again. */
export function shim(folder?: string): Shim {
  openedShim ??= new Shim(folder ?? library().folder);
  return openedShim;
}
