/** Runs the engine's kind of job, as `runJobs` takes it, on a device. */
import { join } from 'node:path';
import { expect } from 'vitest';
import { devicePart, ensurePart } from '../../src/toolchain/parts.js';
import { cCompiler } from '../../src/toolchain/programs.js';
import { askDriver } from '../engine/engine.js';
import { ROOT, scratch, succeed } from '../support/commands.js';
import { DEVICE, DEVICE_ENV, HAS_GPU, mockCuda } from './devices.js';

/** How many seeded cases to run: PoCL takes a second or more to compile each. DEVICE_ROUNDS asks for more. */
export const ROUNDS = Number(process.env.DEVICE_ROUNDS ?? (process.env.DEVICE ? 10 : 1));

let driver = '';

export function ask(device, env, jobs) {
  if (!driver) {
    driver = join(scratch(), 'driver');
    const plugin = join(ensurePart(devicePart()), 'lib/tensorbridge/libtensorbridge_device.so');
    const compiling = ['-DBACKEND=tb_backend_entry', '-I', join(ROOT, 'c-shim/include')];
    const linking = [plugin, '-Wl,--wrap=malloc,--wrap=calloc', '-pthread'];
    succeed(cCompiler(), [...compiling, join(ROOT, 'test/engine/driver.c'), '-o', driver, ...linking]);
  }
  return askDriver(driver, [], { ...env, DEVICE: device }, jobs);
}

/** Where there is no GPU, this also has NVRTC compile the jobs' kernels for sm_90. */
export function runOnDevice(jobs, env = {}) {
  if (!HAS_GPU) {
    const loads = [...new Set(jobs.map(({ plan }) => plan))].map((plan) => ({ plan }));
    expect(ask('cuda', mockCuda().compiling, loads).flatMap(({ error }) => error ?? [])).toEqual([]);
  }
  return ask(DEVICE, { ...DEVICE_ENV, ...env }, jobs);
}
