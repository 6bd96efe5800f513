/** Rewrites of a program's steps that leave its results as they are. */

import {
  loopStorages,
  type Program,
  portStorages,
  type Step,
  type StepOf,
  type Storage,
  type View,
  viewsOf,
} from './steps.js';
import { coversStorage, fastestAxes, insertAxis, memoryOrder, mergeAxes, sameLayout, transpose } from './view.js';

function withViews(step: Step, [output, ...inputs]: readonly View[]): Step {
  return { ...step, output, inputs } as Step;
}

export function dropDeadSteps(program: Program): Program {
  const steps = program.steps.filter(
    (step) => !step.output.shape.includes(0) && !step.loops.some(({ tripCount }) => tripCount === 0),
  );
  const sources = new Map<Storage, Storage[]>();
  for (const { output, inputs, loops } of steps) {
    const read = [...inputs, ...loops.flatMap(({ going }) => going ?? [])];
    sources.set(output.storage, [...(sources.get(output.storage) ?? []), ...read.map((view) => view.storage)]);
  }
  const effects = steps.filter(
    (step) => step.kind === 'extent' || (step.kind === 'gather' && step.indexing === 'assertion'),
  );
  const needed = new Set([...program.outputs, ...effects.map(({ output }) => output)].map((own) => own.storage));
  for (const storage of needed) for (const source of sources.get(storage) ?? []) needed.add(source);
  return { ...program, steps: steps.filter((step) => needed.has(step.output.storage)) };
}

function copiedView(step: Step): View | undefined {
  const source = step.kind === 'map' && 'input' in step.formula ? step.inputs[step.formula.input] : undefined;
  return source?.storage.dtype === step.output.storage.dtype ? source : undefined;
}

/** Inside a loop, the target may hold a state. That must not be read once its next value is being written. */
function isSafeInLoop(copy: Step, writers: readonly Step[], between: readonly Step[]): boolean {
  const readsOld = (step: Step, at: number): boolean =>
    step.inputs.some(
      (input) =>
        input.storage === copy.output.storage &&
        !(at === 0 && step.kind === 'map' && sameLayout(input, writers[0].output)),
    );
  return writers.every((step) => step.loops === copy.loops) && !between.some(readsOld);
}

/** Has a result that is only copied, into a concatenation or padding say, written there in the first place. */
export function elideCopies(program: Program): Program {
  const ports = new Set([...portStorages(program), ...loopStorages(program.steps)]);
  const steps: (Step | undefined)[] = [...program.steps];
  const extents = program.steps.flatMap(({ kind }, at) => (kind === 'extent' ? [at] : []));
  const users = new Map<Storage, Set<number>>();
  const noteUse = (storage: Storage, at: number): unknown =>
    users.set(storage, (users.get(storage) ?? new Set<number>()).add(at));
  for (const [at, step] of program.steps.entries()) for (const view of viewsOf(step)) noteUse(view.storage, at);

  for (let at = steps.length - 1; at >= 0; at--) {
    const copy = steps[at] as Step;
    const source = copiedView(copy);
    if (!source || source.storage.bytes || ports.has(source.storage) || !coversStorage(source)) continue;
    const target = copy.output;
    const [fastest] = fastestAxes(source);
    if (target.storage === source.storage || (fastest !== undefined && target.strides[fastest] !== 1)) continue;
    const others = [...(users.get(source.storage) ?? [])]
      .filter((user) => user !== at && steps[user])
      .sort((a, b) => a - b);
    const views = others.map((user) =>
      viewsOf(steps[user] as Step).map((view) =>
        view.storage === source.storage ? relocate(view, source, target) : view,
      ),
    );
    if (others.length === 0 || others.some((user) => user > at) || views.flat().includes(undefined)) continue;
    const moved = others.map((user, index) => withViews(steps[user] as Step, views[index] as View[]));
    const between = (): Step[] => steps.slice(others[0], at).filter((step) => step !== undefined);
    // Before its extent is known, the target has no layout.
    if (extents.some((own) => own >= others[0] && own < at)) continue;
    if (copy.loops.length > 0 && !isSafeInLoop(copy, moved, between())) continue;
    for (const [index, user] of others.entries()) {
      steps[user] = moved[index];
      noteUse(target.storage, user);
    }
    steps[at] = undefined;
  }
  return { ...program, steps: steps.filter((step) => step !== undefined) };
}

/** If `view` is `source` with its axes in some order, the same arrangement of `target`. */
function relocate(view: View, source: View, target: View): View | undefined {
  const [own, theirs] = [memoryOrder(view), memoryOrder(source)].map((order, which) =>
    order.filter((axis) => [view, source][which].shape[axis] !== 1),
  );
  if (!sameLayout(transpose(view, own), transpose(source, theirs))) return undefined;
  const strides = view.shape.map((extent, axis) => (extent === 1 ? 0 : target.strides[theirs[own.indexOf(axis)]]));
  return { ...target, shape: view.shape, strides };
}

/** Merges axes `from` to `to` of the views, and then adds axes of extent 1 until at least `least` are left. */
function compact(views: readonly View[], from: number, to: number, least: number): View[] {
  let merged = mergeAxes(views, from, to);
  const left = (): number => to - from - (views[0].shape.length - merged[0].shape.length);
  while (left() < least) merged = merged.map((view) => insertAxis(view, from));
  return merged;
}

function compactProduct(step: StepOf<'product'>): Step {
  const [output, left, right, ...others] = compact(viewsOf(step), 0, step.batchRank, 0);
  const batchRank = step.batchRank - (step.output.shape.length - output.shape.length);
  const [sums, rows, ...rest] = compact([output, left, ...others], batchRank, output.shape.length - 1, 1);
  const [deep] = compact([rows], sums.shape.length - 1, rows.shape.length, 1);
  const [weights] = compact([right], batchRank, right.shape.length - 1, 1);
  return withViews({ ...step, batchRank }, [sums, deep, weights, ...rest]);
}

function compactStep(step: Step): Step {
  const rank = step.output.shape.length;
  switch (step.kind) {
    case 'map': {
      const sorted = viewsOf(step).map((view) => transpose(view, memoryOrder(step.output)));
      return withViews(step, compact(sorted, 0, rank, 2));
    }
    case 'product':
      return compactProduct(step);
    case 'reduce': {
      const order = memoryOrder(step.output);
      const depth = memoryOrder(step.inputs[0]);
      const sorted = step.inputs.map((view) => transpose(view, [...order, ...depth.filter((axis) => axis >= rank)]));
      const inputs = compact(sorted, rank, sorted[0].shape.length, 1);
      return withViews(step, compact([transpose(step.output, order), ...inputs], 0, rank, 2));
    }
    case 'gather':
      return withViews(step, compact(viewsOf(step), 0, rank, 2));
    case 'scatter':
      return withViews(step, compact(viewsOf(step), 0, rank - 1, 2));
    case 'sort':
      return withViews(step, compact(viewsOf(step), 0, rank - 1, 1));
    default:
      return step;
  }
}

/** Gives each step the fewest and longest loops, in the order of memory, and the ranks that the file asks for. */
export function compactAxes(program: Program): Program {
  return { ...program, steps: program.steps.map(compactStep) };
}
