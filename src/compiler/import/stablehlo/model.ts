/** What `jax.export.export(…).serialize()` wrote. */

import type { Extent, ModelSelection } from '../../../signature/types.js';
import { assumeEqual } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { slice } from '../../graph/ops/slice.js';
import { DamagedModel, quoted, Refusal, refuse } from '../../refusal.js';
import { add, floorDivide, multiply, subtract } from '../../vocabulary/size.js';
import { ModelFiles } from '../common/files.js';
import { cannotCompile, type Origin, type Value, wholeOutputs } from '../common/gaps.js';
import { Effort } from '../common/operands.js';
import { type DeclaredInput, makeInputs, type OpenModel, selectOutputs } from '../common/ports.js';
import { Malformed } from './cursor.js';
import { readExported } from './exported.js';
import { type HloPort, HloProgram } from './program.js';

/** The steps of a path such as `state['wind'][0].u`, each with whether it is a name. */
function stepsOf(path: string): [step: string, isName: boolean][] {
  const steps = path.matchAll(/\['(.*?)'\]|\["(.*?)"\]|\.?([^.[\]]+)|\[(.*?)\]/gs);
  return [...steps].map(([, key, quotedKey, field, place]) => [
    key ?? quotedKey ?? field ?? place,
    place === undefined,
  ]);
}

const joined = (steps: readonly [string, boolean][]): string => steps.map(([step]) => step).join('_');

/** An argument's name and the subscripts within it. A lone dictionary gives just its keys. */
function inputNames(ports: readonly HloPort[]): string[] {
  const paths = ports.map(({ path }) => stepsOf(path));
  const isLone = paths.every((steps) => steps[1]?.[1] && steps[0][0] === paths[0][0]?.[0]);
  return paths.map((steps, at) => joined(steps.slice(Number(isLone))) || `input_${at}`);
}

/** Under a key, names are the keys and subscripts; elsewhere, results are numbered. */
function outputNames(ports: readonly HloPort[]): string[] {
  let numbered = 0;
  const names = ports.map(({ path }) => {
    const steps = stepsOf(path.replace(/^result/, ''));
    const first = steps.findIndex(([, isName]) => isName);
    return first < 0 ? `output_${numbered++}` : joined(steps.slice(first));
  });
  const twice = names.find((name, at) => names.indexOf(name) < at);
  return twice === undefined ? names : refuse(`two outputs called ${quoted(twice)}`);
}

/** An extent such as `2*n` is free too, and the program itself checks it. */
function declaredAs(name: string, { dtype, type }: HloPort, symbols: readonly string[] = []): DeclaredInput {
  const shape = type.shape.map(
    (extent, axis): Extent => extent ?? (/^\w+$/.test(symbols[axis] ?? '') ? symbols[axis] : null),
  );
  return { name, dtype, shape };
}

/** The program works out `n` from an extent `4*n + 1`, and its own shapes from that. This gives the input the same form. */
function inTermsOf(x: Node, symbols: readonly string[] = []): Node {
  return x.shape.reduce<Node>((y, extent, axis) => {
    const [, factor, rest = '0'] = symbols[axis]?.replaceAll(' ', '').match(/^([1-9]\d*)\*\w+([+-]\d+)?$/) ?? [];
    if (!factor) return y;
    const own = add(
      multiply(floorDivide(subtract(extent, Number(rest)), Number(factor)), Number(factor)),
      Number(rest),
    );
    assumeEqual(extent, own);
    return slice(y, axis, 0, own);
  }, x);
}

function open(origin: Origin, selection: ModelSelection): OpenModel {
  const { module, platforms, shapes } = readExported(new ModelFiles().read(origin.path));
  const program = new HloProgram(module, platforms);
  const inputs = inputNames(program.inputs).map((name, at) => declaredAs(name, program.inputs[at], shapes[at]));
  const names = outputNames(program.outputs);
  const wanted = selectOutputs(names, selection);
  return {
    origin,
    declared: { inputs, outputs: wanted.map((name) => declaredAs(name, program.outputs[names.indexOf(name)])) },
    toGraph(aliases) {
      const nodes = makeInputs(origin, inputs, selection, aliases);
      const results = program.run(
        nodes.map((x, at) => inTermsOf(x, shapes[at])),
        new Effort((reason) => cannotCompile(origin, [reason])),
      );
      const values = new Map(wanted.map((name): [string, Value] => [name, results[names.indexOf(name)]]));
      return { inputs: nodes, outputs: wholeOutputs(origin, values) };
    },
  };
}

export function openJax(path: string, selection: ModelSelection = {}): OpenModel {
  const remedy =
    "Export it with platforms=['cpu'] if you did not. Otherwise convert it with jax2tf, and load that SavedModel on TensorFlow.";
  const origin: Origin = { path, runtime: 'TensorFlow', remedy };
  try {
    return open(origin, selection);
  } catch (error) {
    if (error instanceof Malformed) throw new DamagedModel(path, error.message);
    throw error instanceof Refusal ? cannotCompile(origin, [`it has ${error.message}`]) : error;
  }
}
