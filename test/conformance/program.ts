import { join } from 'node:path';
import { fixture } from '../support/commands.js';

const SOURCES = ['twin_data', 'array_promises', 'ownership_promises', 'host_promises', 'conformance'];

/** What conformance.f90 is built from. */
export const CONFORMANCE = {
  modules: {
    twin: [fixture('twin/saved_model')],
    same: [fixture('twin/saved_model'), '--axes', 'same'],
    pair: [fixture('twin/pair/saved_model')],
  },
  sources: SOURCES.map((name) => join(import.meta.dirname, `${name}.f90`)),
};

/** The promises that hold on any device and system, each with its networks. */
export const PORTABLE_PROMISES = [
  ['sections', '.'],
  ['kinds-and-axes', '.'],
  ['batches', '.'],
  ['fixed-batch', 'fixed'],
  ['refusals', 'pair'],
  ['failed-swap', '.', 'pair'],
  ['openmp', '.'],
  ['traps', 'guarded'],
];
