// What the compiler can tell of a model beyond its tensors' types.
import { importGraph } from '../compiler/compile.js';
import { type Facts, factsIn } from '../compiler/emit/tbm/about.js';
import type { Plan } from '../compiler/emit/tbm/decode.js';
import { liveNodes } from '../compiler/graph/rewrite.js';
import type { OpenModel } from '../compiler/import/common/ports.js';
import { proveRows } from '../compiler/passes/prove-rows.js';
import type { Program } from '../compiler/plan/steps.js';
import { formatSize, isFixed, type Size } from '../compiler/vocabulary/size.js';
import type { DType, Signature, TensorSpec } from '../signature/types.js';

export interface Traits {
  /** Every free extent is a word. */
  readonly named: Signature;
  readonly stochastic: boolean;
  readonly stateful: boolean;
}

function specOf(name: string, dtype: DType, shape: readonly Size[], rows: string | undefined): TensorSpec {
  const batch = rows === undefined ? {} : { batchAxis: shape.includes(rows) ? shape.indexOf(rows) : null };
  return { name, dtype, shape: shape.map((size) => (isFixed(size) ? size : formatSize(size))), ...batch };
}

/** It imports the model, and runs none of the later stages. */
export function traitsOfModel(model: OpenModel): Traits {
  const graph = importGraph(model);
  // Assertions are about values, and `compile` decides whether they stay.
  const effects = graph.effects?.filter(({ kind }) => kind === 'update') ?? [];
  const { extent } = proveRows({ ...graph, effects });
  return {
    named: {
      inputs: graph.inputs.map(({ name, dtype, shape }) => specOf(name, dtype, shape, extent)),
      outputs: graph.outputs.map(({ name, node }) => specOf(name, node.dtype, node.shape, extent)),
    },
    stochastic: liveNodes({ ...graph, effects }).some(({ op }) => op === 'random'),
    stateful: effects.length > 0,
  };
}

export function portsOf(program: Program, units?: Facts): Signature {
  const [inputs, outputs] = [program.inputs, program.outputs].map((ports) =>
    ports
      .filter(({ purpose }) => purpose.role === 'value')
      .map(({ name, storage, shape }) => ({
        ...specOf(name, storage.dtype, shape, program.rowExtent),
        units: units?.get(name),
      })),
  );
  return { inputs, outputs };
}

export function traitsOfPlan(plan: Plan): Traits {
  const [{ program }, { constants }] = [plan.entries[0], plan];
  return {
    named: portsOf(program, factsIn(plan, 'units')),
    stochastic: program.steps.some(({ kind }) => kind === 'random'),
    stateful: constants.some(({ weight }) => weight?.isState),
  };
}
