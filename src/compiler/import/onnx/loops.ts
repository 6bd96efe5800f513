/** Loop and Scan. They stay loops in the plan, unless the shapes in a short one change from iteration to iteration. */

import { assumeAll, withAssumptions } from '../../graph/assumptions.js';
import { Loop } from '../../graph/loop.js';
import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { reshape } from '../../graph/ops/reshape.js';
import { reverse } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { stack } from '../../layers/axes.js';
import { Refusal, refuse } from '../../refusal.js';
import { product, range, repeated, withLength } from '../../vocabulary/shapes.js';
import { Gap, gapsAmong } from '../common/gaps.js';
import { Operands } from '../common/operands.js';
import type { Sweep } from '../common/turns.js';
import type { OnnxCall } from './call.js';
import type { OnnxGraph } from './schema.js';
import { type Item, type ItemLowerings, Sequence, tensorIn } from './sequences.js';
import { courseOf } from './turns.js';

const MOST_UNROLLED = 256;

const bodyOf = (call: OnnxCall): OnnxGraph => call.read('body', ({ graph }) => graph ?? undefined);

/** Whether each state comes out of the body as it went in. */
function keptStates(body: OnnxGraph, count: number): boolean[] {
  const copies = body.nodes.filter(({ op, domain }) => op === 'Identity' && domain === '');
  const sources = new Map<string, string>();
  for (const { inputs, outputs } of copies) sources.set(outputs[0], sources.get(inputs[0]) ?? inputs[0]);
  return range(0, count).map((at) => {
    const { name } = body.outputs[at + 1];
    return (sources.get(name) ?? name) === body.inputs[at + 2].name;
  });
}

function counted({ start, step }: Sweep, iteration: Node, like: Node): Node {
  const steps = step === 1 ? iteration : compute('multiply', iteration, step);
  return reshape(cast(start === 0 ? steps : compute('add', steps, scalar('int64', start)), like.dtype), like.shape);
}

/** The start of a sequence, and what all iterations have added to it. */
function extended(loop: Loop, start: Sequence, next: Item): Sequence {
  if (!(next instanceof Sequence) || next.hidden !== start) refuse('a sequence that it does more to than extend');
  const added = next.stacks.length > 0 ? [loop.stacked(concat(next.stacks, 0))] : [];
  const runs = added.map((own) => reshape(own, [product(own.shape.slice(0, 2)), ...own.shape.slice(2)]));
  return new Sequence([...start.stacks, ...runs], start.hidden);
}

function rolled(call: OnnxCall, starts: readonly Item[]): Item[] {
  const body = bodyOf(call);
  const isKept = keptStates(body, starts.length);
  const { tripCount = refuse('a count that is not known from shapes'), counters } = courseOf(
    call,
    body,
    starts,
    isKept,
  );
  const loop = new Loop(tripCount);
  const iteration = loop.index();
  const states = starts.map((start, at) => {
    if (isKept[at]) return start;
    if (start instanceof Sequence) return new Sequence([], start);
    const counter = counters.get(at);
    return counter ? counted(counter, iteration, tensorIn(start)) : loop.carry(tensorIn(start));
  });
  const results = call.site.run(body, [iteration, scalar('bool', 1), ...states], range(1, body.outputs.length));
  if (gapsAmong(results).length > 0) return [new Gap(gapsAmong(results))];
  const isCarried = (at: number): boolean => !isKept[at] && !counters.has(at) && !(starts[at] instanceof Sequence);
  for (const [at, state] of states.entries()) if (isCarried(at)) loop.next(tensorIn(state), tensorIn(results[at]));
  return results.map((result, at) => {
    const [start, counter] = [starts[at], counters.get(at)];
    if (at >= starts.length) return loop.stacked(tensorIn(result));
    if (isKept[at]) return start;
    if (start instanceof Sequence) return extended(loop, start, result);
    return counter ? counted(counter, scalar('int64', tripCount), tensorIn(start)) : loop.final(tensorIn(states[at]));
  });
}

/** One copy of the body for each iteration. Nothing unless the loop is known to end soon. */
function unrolled(call: OnnxCall, starts: readonly Item[]): Item[] | undefined {
  const { evaluator, run } = call.site;
  const body = bodyOf(call);
  const limit = call.has(0) ? call.knownNumber(0) : Infinity;
  const truthOf = (item: Item): number | undefined => new Operands([tensorIn(item)], evaluator).knownNumber(0);
  let [goesOn, states] = [call.has(1) ? call.knownNumber(1) : 1, starts];
  const tripCount: Item[][] = [];
  while (limit !== undefined && tripCount.length < limit && goesOn !== 0) {
    if (goesOn === undefined || tripCount.length === MOST_UNROLLED) return undefined;
    const [condition, ...results] = run(body, [scalar('int64', tripCount.length), scalar('bool', 1), ...states]);
    if (gapsAmong([condition, ...results]).length > 0) return [new Gap(gapsAmong([condition, ...results]))];
    [goesOn, states] = [truthOf(condition), results.slice(0, starts.length)];
    if (!call.has(1) && !goesOn) return undefined;
    tripCount.push(results.slice(starts.length));
  }
  const stacks = tripCount[0]?.map((_, at) =>
    stack(
      tripCount.map((own) => tensorIn(own[at])),
      0,
    ),
  );
  return stacks && [...states, ...stacks];
}

function looped(call: OnnxCall, items: readonly (Item | undefined)[]): readonly Item[] {
  const starts = items.slice(2).map((item) => item ?? refuse('a state missing'));
  const body = bodyOf(call);
  if (body.inputs.length !== starts.length + 2 || body.outputs.length <= starts.length)
    refuse('a body of other states');
  const [attempted, assumptions] = withAssumptions(() => {
    try {
      return rolled(call, starts);
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  });
  if (attempted instanceof Refusal) return unrolled(call, starts) ?? refuse(attempted.message);
  if (attempted[0] instanceof Gap) return unrolled(call, starts) ?? attempted;
  assumeAll(assumptions);
  return attempted;
}

function scanned(call: OnnxCall): readonly Item[] {
  if (call.site.version < 9) refuse('an operator set before 9');
  const [body, count] = [bodyOf(call), call.int('num_scan_inputs')];
  const stateCount = call.all.length - count;
  if (count < 1 || stateCount < 0 || body.outputs.length < stateCount) refuse(`${count} scanned inputs`);
  const listed = (name: string, length: number): readonly number[] =>
    withLength(call.ints(name, repeated(0, length)), length, name);
  const [axesIn, backwardsIn] = ['axes', 'directions'].map((name) => listed(`scan_input_${name}`, count));
  const [axesOut, backwardsOut] = ['axes', 'directions'].map((name) =>
    listed(`scan_output_${name}`, body.outputs.length - stateCount),
  );
  const turned = (x: Node, isBackwards: number): Node => (isBackwards ? reverse(x, 0) : x);
  const lines = call.all.slice(stateCount).map((x, at) => turned(moveAxis(x, axesIn[at], 0), backwardsIn[at]));
  const loop = new Loop(lines[0].shape[0]);
  const states = call.all.slice(0, stateCount).map((start) => loop.carry(start));
  const results = call.site.run(body, [...states, ...lines.map((line) => loop.scanInput(line))]);
  if (gapsAmong(results).length > 0) return [new Gap(gapsAmong(results))];
  for (const [at, state] of states.entries()) loop.next(state, tensorIn(results[at]));
  const stacks = results.slice(stateCount).map((own, at) => turned(loop.stacked(tensorIn(own)), backwardsOut[at]));
  return [...states.map((state) => loop.final(state)), ...stacks.map((own, at) => moveAxis(own, 0, axesOut[at]))];
}

export const LOOPS: ItemLowerings = { Loop: looped, Scan: scanned };
