/** A StableHLO module as its caller sees it. Fortran has no unsigned integers, so a signed one holds their bits. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { refuse } from '../../refusal.js';
import { withLength } from '../../vocabulary/shapes.js';
import { cannotCompile, Gap, type Origin, type Value, wholeOutputs } from '../common/gaps.js';
import { Effort, lookUp } from '../common/operands.js';
import { dtypeNamed } from '../common/stored-tensors.js';
import type { Attribute } from './attributes.js';
import { functionsIn, type Operation, type Variable } from './bytecode.js';
import { malformed } from './cursor.js';
import { Interpreter } from './interpreter.js';
import { isComplex, wrapped } from './values.js';

/** An argument or a result, with JAX's own name for it, such as `state['wind'][0]`. */
export interface HloPort extends Variable {
  readonly path: string;
  /** The type in which a plan takes or gives it. */
  readonly dtype: string;
}

function portOf(variable: Variable, path: Attribute): HloPort {
  const { element } = variable.type;
  const dtype = lookUp({ uint16: 'int16', uint32: 'int32', uint64: 'int64' }, element) ?? element;
  return { ...variable, dtype, path: typeof path === 'string' ? path : '' };
}

/** What TensorFlow's `XlaCallModule` gives, in which jax2tf keeps a program. */
export function callModule(
  origin: Origin,
  bytes: Uint8Array,
  platforms: readonly string[],
  inputs: readonly Node[],
): Node[] {
  const results = new HloProgram(bytes, platforms).run(inputs, new Effort((reason) => cannotCompile(origin, [reason])));
  return wholeOutputs(origin, new Map(results.map((result, at) => [`${at}`, result]))).map(({ node }) => node);
}

export class HloProgram {
  readonly inputs: readonly HloPort[];
  readonly outputs: readonly HloPort[];
  readonly #functions: ReadonlyMap<string, Operation>;

  /** A program for several `platforms` takes the number of one as its first argument. */
  constructor(
    bytes: Uint8Array,
    private readonly platforms: readonly string[],
  ) {
    this.#functions = functionsIn(bytes);
    const main = this.#functions.get('main') ?? malformed('its program has no main function');
    const [{ parameters, operations }] = main.regions;
    const given = parameters.slice(platforms.length > 1 ? 1 : 0);
    // With free extents, `main` only checks them, and the function that it calls has the names.
    const named = this.#functions.get('_wrapped_jax_export_main')?.regions[0].parameters ?? parameters;
    this.inputs = given.map((own, at) => portOf(own, named.at(at - given.length)?.location?.name));
    const notes = main.attributes.get('res_attrs');
    this.outputs = (operations.at(-1)?.operands ?? []).map((own, at) => {
      const note = Array.isArray(notes) ? notes[at] : undefined;
      return portOf(own, note instanceof Map ? note.get('jax.result_info') : undefined);
    });
  }

  run(inputs: readonly Node[], effort: Effort): Value[] {
    const { platforms } = this;
    const cpu = platforms.findIndex((name) => name.toLowerCase() === 'cpu');
    const given = withLength(inputs, this.inputs.length, 'arguments').map((x, at) =>
      wrapped(x, this.inputs[at].type.element),
    );
    const results = new Interpreter(this.#functions, effort).call('main', [
      ...(platforms.length > 1 ? [scalar('int32', Math.max(cpu, 0))] : []),
      ...given,
    ]);
    return withLength(results, this.outputs.length, 'results').map((result, at) => {
      if (result instanceof Gap) return result;
      if (isComplex(result)) refuse('a complex output; return its real and imaginary parts');
      return this.outputs[at].type.element === this.outputs[at].dtype
        ? result
        : cast(result, dtypeNamed(this.outputs[at].dtype));
    });
  }
}
