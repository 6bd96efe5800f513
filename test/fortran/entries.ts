import { join } from 'node:path';
import { cli, fixture, scratch } from '../support/commands.js';

const FLAGS = { mixer: '--derivatives', line: '--trainable --train=weights', lookup: '--derivatives' };

/** Compiles the plans that entries.f90 takes, and gives them with the modules that it uses. */
export function prepareEntries() {
  const folder = scratch();
  const plans = Object.entries(FLAGS).map(([name, flags]) => {
    const plan = join(folder, `${name}.tbm`);
    cli(['compile', fixture('fields', `${name}.onnx`), '-o', plan, ...flags.split(' ')]);
    return plan;
  });
  const [mixer, line, lookup] = plans;
  const modules = {
    mixer: [mixer, '--derivatives', '--wrt', 'x'],
    same: [mixer, '--derivatives', '--axes', 'same'],
    line: [line, '--trainable', '--guards', '--split', 'x=a,b', '--split', 'y=y'],
    lookup: [lookup, '--derivatives', '--guards'],
  };
  return { plans, modules, sources: [join(import.meta.dirname, 'entries.f90')] };
}
