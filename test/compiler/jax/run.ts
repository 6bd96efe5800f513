/** Compiles the cases that the Python files here write, and compares the engine's results with JAX's. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { programsOf } from '../../../src/compiler/compile.js';
import { encodePlan } from '../../../src/compiler/emit/tbm/encode.js';
import { openJax } from '../../../src/compiler/import/stablehlo/model.js';
import { runJobs } from '../../engine/engine.js';
import { ARRAY_TYPES } from '../../engine/tensors.js';
import { PYTHON, scratch, succeed } from '../../support/commands.js';

const decoded = ({ data, ...rest }) => ({
  ...rest,
  data: new (ARRAY_TYPES[rest.dtype] ?? Uint8Array)(new Uint8Array(Buffer.from(data, 'base64')).buffer),
});

export function readCases(file) {
  const folder = scratch();
  return readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line, at) => {
      const { model, inputs, outputs, tangents = [], ...rest } = JSON.parse(line);
      const path = join(folder, `${at}.jax`);
      writeFileSync(path, Buffer.from(model, 'base64'));
      return {
        ...rest,
        path,
        inputs: inputs.map(decoded),
        outputs: outputs.map(decoded),
        tangents: tangents.map(decoded),
      };
    });
}

export function writeCases(script, file, ...args) {
  // The references run once each, so optimising them would only take time.
  const env = { XLA_FLAGS: '--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true' };
  succeed(PYTHON, ['-B', join(import.meta.dirname, script), file, ...args], { env, timeout: 0 });
}

export function casesFrom(script, ...args) {
  const file = join(scratch(), 'cases.jsonl');
  writeCases(script, file, ...args);
  return readCases(file);
}

export const compile = ({ path }, options = {}) => programsOf(openJax(path), options);

/** The answer to each `{programs, inputs, entry}`. */
export function runAll(runs) {
  const jobs = runs.map(({ programs, inputs, entry }) => ({
    plan: encodePlan(...programs),
    entry,
    calls: [{ inputs }],
  }));
  return runJobs(jobs).map((answer) => answer.calls?.[0] ?? answer);
}

/** Reals may differ by a share of the tensor's largest finite value. */
export function faultsIn({ error, outputs }, expected) {
  if (error) return [error];
  return expected.flatMap(({ dtype, shape, data }, index) => {
    const got = outputs[index];
    if (`${got.dtype} ${got.shape}` !== `${dtype} ${shape}`) return [`${index} is ${got.dtype} [${got.shape}]`];
    const share = { float32: 1e-4, float64: 1e-10 }[dtype];
    const allowed =
      share * data.reduce((most, own) => (Number.isFinite(own) ? Math.max(most, Math.abs(own)) : most), 1e-30);
    const at = data.findIndex(
      (own, place) => !Object.is(own, got.data[place]) && !(share && Math.abs(own - got.data[place]) <= allowed),
    );
    return at < 0 ? [] : [`${index}[${at}] is ${got.data[at]}, not ${data[at]}`];
  });
}
