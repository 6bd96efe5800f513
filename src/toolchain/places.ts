import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PACKAGE_ROOT: string = resolve(dirname(fileURLToPath(import.meta.url)), '..', '..');
export const SHIM_SOURCE: string = join(PACKAGE_ROOT, 'c-shim');

function xdgFolder(variable: string, fallback: string): string {
  const chosen = process.env[variable];
  return join(chosen && isAbsolute(chosen) ? chosen : join(homedir(), fallback), 'tensorbridge');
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
