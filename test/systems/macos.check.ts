// Nothing here can run a program for macOS, so this shows only that the library compiles and links.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/commands.js';
import { buildUser, installLibrary } from './cross.js';

const MACH_O_FOR_ARM64 = 'cffaedfe0c000001';

test('the C library compiles for macOS on arm64, and a program links to it either way', () => {
  const settings = {
    CMAKE_TOOLCHAIN_FILE: join(import.meta.dirname, 'macos.cmake'),
    CMAKE_C_COMPILER_LAUNCHER: join(ROOT, 'scripts/without-optimising'),
  };
  const prefix = installLibrary('macos', { ...settings, TENSORBRIDGE_FORTRAN: 'OFF' });
  for (const isStatic of [false, true]) {
    const program = readFileSync(join(buildUser(prefix, { ...settings, TENSORBRIDGE_STATIC: isStatic }), 'files'));
    expect(program.toString('hex', 0, 8)).toBe(MACH_O_FOR_ARM64);
    expect(program.includes('@rpath/libtensorbridge.2.dylib')).toBe(!isStatic);
  }
});
