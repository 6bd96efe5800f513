/** Rewrites of a program's steps that leave its results as they are. */
import type { Program, Step, Storage, View } from './program.js';
import { coversStorage, insertAxis, memoryOrder, mergeAxes, sameLayout, transpose } from './view.js';

export function viewsOf(step: Step): View[] {
  return [step.output, ...step.inputs];
}

function withViews(step: Step, [output, ...inputs]: readonly View[]): Step {
  return { ...step, output, inputs } as Step;
}

export function dropDeadSteps(program: Program): Program {
  const needed = new Set(program.outputs.map((port) => port.storage));
  const kept: Step[] = [];
  for (const step of program.steps.toReversed()) {
    if (!needed.has(step.output.storage) || step.output.shape.includes(0)) continue;
    for (const input of step.inputs) needed.add(input.storage);
    kept.push(step);
  }
  return { ...program, steps: kept.reverse() };
}

function copiedView(step: Step): View | undefined {
  const source = step.kind === 'map' && 'input' in step.formula ? step.inputs[step.formula.input] : undefined;
  return source?.storage.dtype === step.output.storage.dtype ? source : undefined;
}

/** Has a result that is only copied, into a concatenation or padding say, written there in the first place. */
export function elideCopies(program: Program): Program {
  const ports = new Set([...program.inputs, ...program.outputs].map((port) => port.storage));
  const steps: (Step | undefined)[] = [...program.steps];
  const users = new Map<Storage, Set<number>>();
  const noteUse = (storage: Storage, at: number): unknown =>
    users.set(storage, (users.get(storage) ?? new Set<number>()).add(at));
  for (const [at, step] of program.steps.entries()) for (const view of viewsOf(step)) noteUse(view.storage, at);

  for (let at = steps.length - 1; at >= 0; at--) {
    const copy = steps[at] as Step;
    const source = copiedView(copy);
    if (!source || source.storage.bytes || ports.has(source.storage) || !coversStorage(source)) continue;
    const target = copy.output;
    const fastest = memoryOrder(source).findLast((axis) => source.shape[axis] !== 1);
    if (target.storage === source.storage || (fastest !== undefined && target.strides[fastest] !== 1)) continue;
    const others = [...(users.get(source.storage) ?? [])].filter((user) => user !== at && steps[user]);
    const moved = others.map((user) =>
      viewsOf(steps[user] as Step).map((view) =>
        view.storage === source.storage ? relocate(view, source, target) : view,
      ),
    );
    if (others.some((user) => user > at) || moved.flat().includes(undefined)) continue;
    for (const [index, user] of others.entries()) {
      steps[user] = withViews(steps[user] as Step, moved[index] as View[]);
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

function compactStep(step: Step): Step {
  const rank = step.output.shape.length;
  switch (step.kind) {
    case 'map': {
      const order = memoryOrder(step.output);
      return withViews(
        step,
        compact(
          viewsOf(step).map((view) => transpose(view, order)),
          0,
          rank,
          2,
        ),
      );
    }
    case 'dense': {
      const [output, rows] = compact([step.output, step.inputs[0]], 0, rank - 1, 1);
      const [input] = compact([rows], output.shape.length - 1, rows.shape.length, 1);
      const isRun = input.strides.at(-1) === 1 || input.shape.at(-1) === 1;
      return withViews(step, [output, isRun ? input : insertAxis(input, input.shape.length), ...step.inputs.slice(1)]);
    }
    case 'reduce': {
      const order = memoryOrder(step.output);
      const depth = step.inputs.length === 1 ? memoryOrder(step.inputs[0]) : [...step.inputs[0].shape.keys()];
      const sorted = step.inputs.map((view) => transpose(view, [...order, ...depth.filter((axis) => axis >= rank)]));
      const inputs = compact(sorted, rank, sorted[0].shape.length, 1);
      return withViews(step, compact([transpose(step.output, order), ...inputs], 0, rank, 2));
    }
    case 'gather':
      return step;
  }
}

/** Gives each step the fewest and longest loops, in the order of memory, and the ranks that the file asks for. */
export function compactAxes(program: Program): Program {
  return { ...program, steps: program.steps.map(compactStep) };
}
