/** What `inspect` says about a plan. */

import { printable } from '../../../signature/text.js';
import { arenaBytes, layOut, liveBytes } from '../../plan/memory.js';
import type { Step, Storage } from '../../plan/steps.js';
import { type Formula, partsOf } from '../../vocabulary/formula.js';
import { product, shapeText } from '../../vocabulary/shapes.js';
import { extentsIn, formatSize, multiply, TYPICAL_EXTENT } from '../../vocabulary/size.js';
import type { Plan } from '../tbm/decode.js';

export interface StepDescription {
  readonly kind: Step['kind'];
  readonly layer: string;
  /** The iterations of each loop around it. */
  readonly loops: readonly string[];
  readonly detail: string;
  readonly output: string;
  /** Without the constants. */
  readonly inputs: readonly string[];
  readonly liveBytes: number;
}

/** An intermediate. Steps count from 0. */
export interface TensorDescription {
  readonly name: string;
  readonly offset: number;
  readonly bytes: number;
  readonly firstStep: number;
  readonly lastStep: number;
}

export interface PlanDescription {
  readonly independentRows: boolean;
  /** The values of the free extents for which bytes are counted. */
  readonly extents: Readonly<Record<string, number>>;
  readonly constantBytes: number;
  readonly arenaBytes: number;
  readonly peakLiveBytes: number;
  readonly steps: readonly StepDescription[];
  readonly tensors: readonly TensorDescription[];
  /** The steps, the arena and the tensors are those of the first. */
  readonly entries: readonly string[];
  readonly bfloat16: boolean;
  /** Of a trainable plan. */
  readonly weights: readonly { readonly name: string; readonly shape: readonly number[]; readonly trained: boolean }[];
  /** What it keeps from call to call. */
  readonly state: readonly { readonly name: string; readonly shape: readonly number[] }[];
}

function operatorsOf(formula: Formula): string[] {
  return [...new Set(partsOf(formula).flatMap((part) => ('operator' in part ? [part.operator] : [])))];
}

function detailOf(step: Step): string {
  const { output, inputs } = step;
  const shape = shapeText(output.shape.filter((extent) => extent !== 1));
  switch (step.kind) {
    case 'map': {
      const isCast = inputs.some((input) => input.storage.dtype !== output.storage.dtype);
      const plain = 'input' in step.formula ? (isCast ? `cast to ${output.storage.dtype}` : 'copy') : 'fill';
      return `${operatorsOf(step.formula).join(', ') || plain} ${shape}`;
    }
    case 'product': {
      const [rows, depth] = [output.shape.slice(0, -1), inputs[1].shape.slice(step.batchRank, -1)].map(product);
      return [
        `${shapeText([rows, depth])} x ${shapeText([depth, ...output.shape.slice(-1)])}`,
        ...operatorsOf(step.formula),
      ].join(', ');
    }
    case 'reduce': {
      const terms = formatSize(multiply(...inputs[0].shape.slice(output.shape.length)));
      return `${step.reduction} of ${terms}${inputs.length > 1 ? ' products' : ''} ${shape}`;
    }
    case 'gather':
      return step.indexing === 'assertion' ? 'assertion' : shape;
    case 'fourier':
      return `${step.isInverse ? 'inverse ' : ''}of length ${formatSize(step.length)} ${shape}`;
    case 'extent':
      return step.extent;
    default:
      return shape;
  }
}

/** Independent rows are counted as one, since the engine chooses its own block; other free extents get a typical value. */
export function describePlan({ entries, constants }: Omit<Plan, 'sections'>): PlanDescription {
  const [{ program, placements }] = entries;
  const extentOf = (name: string): number => (name === program.rowExtent ? 1 : TYPICAL_EXTENT);
  const allocations = layOut(program, placements, extentOf);
  const live = liveBytes(allocations, program.steps.length);
  const names = new Map<Storage, string>(
    [...program.inputs, ...program.outputs].map((port) => [port.storage, port.name]),
  );
  const tensors = allocations
    .toSorted((a, b) => a.first - b.first)
    .map(({ storage, offset, bytes, first, last }, index) => {
      names.set(storage, `%${index}`);
      return { name: `%${index}`, offset, bytes, firstStep: first, lastStep: last };
    });
  const named = constants.flatMap(({ weight }) => weight ?? []);
  return {
    independentRows: program.rowExtent !== undefined,
    extents: Object.fromEntries(
      program.inputs.flatMap((port) => port.shape.flatMap(extentsIn)).map((name) => [name, extentOf(name)]),
    ),
    constantBytes: constants.reduce((sum, storage) => sum + (storage.bytes?.length ?? 0), 0),
    arenaBytes: arenaBytes(allocations),
    peakLiveBytes: live.reduce((peak, bytes) => Math.max(peak, bytes), 0),
    steps: program.steps.map((step, index) => ({
      kind: step.kind,
      layer: step.label,
      loops: step.loops.map(({ tripCount }) => formatSize(tripCount)),
      detail: detailOf(step),
      output: names.get(step.output.storage) ?? '',
      inputs: [...new Set(step.inputs.flatMap((input) => names.get(input.storage) ?? []))],
      liveBytes: live[index],
    })),
    tensors,
    entries: entries.map((entry) => entry.program.name),
    bfloat16: program.steps.some((step) => step.kind === 'product' && step.isBfloat16),
    weights: named
      .filter(({ isState }) => !isState)
      .map(({ name, shape, isParameter }) => ({ name, shape, trained: isParameter })),
    state: named.filter(({ isState }) => isState).map(({ name, shape }) => ({ name, shape })),
  };
}

/** The inputs that its derivatives are taken by, or nothing if it has none. */
export function differentiatedInputs({ entries }: Plan): string[] | undefined {
  const ports = entries.find(({ program }) => program.name === 'tangent')?.program.inputs;
  return ports?.flatMap(({ purpose }) => (purpose.role === 'tangent' ? ports[purpose.input as number].name : []));
}

export function arenaSummary({ arenaBytes, peakLiveBytes, extents }: PlanDescription): string {
  const values = Object.entries(extents).map(([name, value]) => `${printable(name)} = ${value}`);
  const ratio =
    peakLiveBytes > 0
      ? `, ${(arenaBytes / peakLiveBytes).toFixed(2)} times the peak of ${peakLiveBytes} live bytes`
      : '';
  return `Arena: ${arenaBytes} bytes${values.length > 0 ? ` for ${values.join(', ')}` : ''}${ratio}.`;
}

export function planSummary(plan: PlanDescription): string {
  const rows = plan.independentRows
    ? 'Rows are independent, so a call runs in blocks and the arena does not grow with the batch.'
    : 'Rows are not known to be independent, so a call runs whole.';
  const entries =
    plan.entries.length > 1
      ? [`Entries: ${plan.entries.map(printable).join(', ')}. The steps above are predict's.`]
      : [];
  const weights = plan.weights.map(
    ({ name, shape, trained }) => `${trained ? 'Trained' : 'Not trained'}: ${printable(name)} ${shapeText(shape)}`,
  );
  const state = plan.state.map(({ name, shape }) => `State: ${printable(name)} ${shapeText(shape)}`);
  return [`Constants: ${plan.constantBytes} bytes.`, arenaSummary(plan), rows, ...entries, ...weights, ...state].join(
    '\n',
  );
}

/** A table of the steps, with its heading. */
export function stepRows({ steps }: PlanDescription): string[][] {
  const rows = steps.map((step, index) =>
    [
      `${index}`,
      [...step.loops.map((tripCount) => `${tripCount} x`), step.kind].join(' '),
      step.detail,
      step.inputs.join(', '),
      step.output,
      `${step.liveBytes}`,
      step.layer,
    ].map(printable),
  );
  return [['step', 'kind', 'computes', 'reads', 'writes', 'live bytes', 'layer'], ...rows];
}
