/** What `inspect` says about a plan. */
import { printable } from '../../signature/text.js';
import type { Plan } from './format.js';
import { arenaBytes, layOut, liveBytes } from './memory.js';
import type { Formula, Step, Storage } from './program.js';
import { viewsOf } from './simplify.js';
import { extentsIn, formatSize, multiply, type Size, TYPICAL_EXTENT } from './size.js';

export interface StepDescription {
  readonly kind: Step['kind'];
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
}

const formatSizes = (sizes: readonly Size[]): string => `[${sizes.map(formatSize).join(', ')}]`;

function operatorsOf(formula: Formula): string[] {
  const parts = new Set([formula]);
  for (const part of parts) if ('operator' in part) for (const operand of part.operands) parts.add(operand);
  return [...new Set([...parts].reverse().flatMap((part) => ('operator' in part ? [part.operator] : [])))];
}

function detailOf(step: Step): string {
  const { output, inputs } = step;
  const shape = formatSizes(output.shape.filter((extent) => extent !== 1));
  switch (step.kind) {
    case 'map': {
      const isCast = inputs.some((input) => input.storage.dtype !== output.storage.dtype);
      const plain = 'input' in step.formula ? (isCast ? `cast to ${output.storage.dtype}` : 'copy') : 'fill';
      return `${operatorsOf(step.formula).join(', ') || plain} ${shape}`;
    }
    case 'dense': {
      const [rows, depth] = [output.shape, inputs[1].shape].map((sizes) => multiply(...sizes.slice(0, -1)));
      return `${formatSizes([rows, depth])} x ${formatSizes([depth, ...output.shape.slice(-1)])}${step.relu ? ', relu' : ''}`;
    }
    case 'reduce': {
      const terms = formatSize(multiply(...inputs[0].shape.slice(output.shape.length)));
      return `${step.reduction} of ${terms}${inputs.length > 1 ? ' products' : ''} ${shape}`;
    }
    case 'gather':
      return shape;
  }
}

/** Independent rows are counted as one, since the engine chooses its own block; other free extents get a typical value. */
export function describePlan({ program, placements }: Plan): PlanDescription {
  const extentOf = (name: string): number => (name === program.rowExtent ? 1 : TYPICAL_EXTENT);
  const regions = layOut(program, placements, extentOf);
  const live = liveBytes(regions, program.steps.length);
  const names = new Map<Storage, string>(
    [...program.inputs, ...program.outputs].map((port) => [port.storage, port.name]),
  );
  const tensors = regions
    .toSorted((a, b) => a.first - b.first)
    .map(({ storage, offset, bytes, first, last }, index) => {
      names.set(storage, `%${index}`);
      return { name: `%${index}`, offset, bytes, firstStep: first, lastStep: last };
    });
  const storages = new Set(program.steps.flatMap(viewsOf).map((view) => view.storage));
  return {
    independentRows: program.rowExtent !== undefined,
    extents: Object.fromEntries(
      program.inputs.flatMap((port) => port.shape.flatMap(extentsIn)).map((name) => [name, extentOf(name)]),
    ),
    constantBytes: [...storages].reduce((sum, storage) => sum + (storage.bytes?.length ?? 0), 0),
    arenaBytes: arenaBytes(regions),
    peakLiveBytes: live.reduce((peak, bytes) => Math.max(peak, bytes), 0),
    steps: program.steps.map((step, index) => ({
      kind: step.kind,
      detail: detailOf(step),
      output: names.get(step.output.storage) ?? '',
      inputs: [...new Set(step.inputs.flatMap((input) => names.get(input.storage) ?? []))],
      liveBytes: live[index],
    })),
    tensors,
  };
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
  return [`Constants: ${plan.constantBytes} bytes.`, arenaSummary(plan), rows].join('\n');
}

/** A table of the steps, with its heading. */
export function stepRows({ steps }: PlanDescription): string[][] {
  const rows = steps.map((step, index) =>
    [`${index}`, step.kind, step.detail, step.inputs.join(', '), step.output, `${step.liveBytes}`].map(printable),
  );
  return [['step', 'kind', 'computes', 'reads', 'writes', 'live bytes'], ...rows];
}
