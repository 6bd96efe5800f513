import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { IS_WINDOWS } from './system.js';

export const PACKAGE_ROOT: string = resolve(dirname(fileURLToPath(import.meta.url)), '..', '..');
export const SHIM_SOURCE: string = join(PACKAGE_ROOT, 'c-shim');
/** A Python package has a prefix here, with the core and the plug-in for devices. packaging/build_hook.py fills it. */
export const PREBUILT: string = join(PACKAGE_ROOT, 'prebuilt');
export const PREBUILT_FORTRAN: string = join(PACKAGE_ROOT, 'gfortran');

function xdgFolder(variable: string, fallback: string): string {
  const chosen = process.env[variable];
  const usual = IS_WINDOWS ? process.env.LOCALAPPDATA : undefined;
  return join(chosen && isAbsolute(chosen) ? chosen : (usual ?? join(homedir(), fallback)), 'tensorbridge');
}

/** Where libraries are built on first use. Programs keep a run path to it. */
export function cacheFolder(): string {
  return xdgFolder('XDG_CACHE_HOME', '.cache');
}

export function dataFolder(): string {
  return xdgFolder('XDG_DATA_HOME', '.local/share');
}

/** Where `setup` installs: in a checkout its ignored `.deps`, as an installed package may be read-only. */
export function homeFolder(): string {
  if (process.env.TENSORBRIDGE_HOME) return resolve(process.env.TENSORBRIDGE_HOME);
  return existsSync(join(PACKAGE_ROOT, 'src')) ? join(PACKAGE_ROOT, '.deps') : dataFolder();
}

/** The folders that `setup` fills: conda environments for runtimes, programs and pip, pip's wheels, and NVRTC. */
export function managedFolder(kind: 'runtimes' | 'tools' | 'wheels' | 'cuda' | 'pip'): string {
  return join(homeFolder(), kind);
}
