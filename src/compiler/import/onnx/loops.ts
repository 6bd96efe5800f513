/** Loop and Scan. */

import type { Node } from '../../graph/node.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { reshape } from '../../graph/ops/reshape.js';
import { reverse } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { refuse } from '../../refusal.js';
import { product, repeated, withLength } from '../../vocabulary/shapes.js';
import { max } from '../../vocabulary/size.js';
import { Gap, type Value } from '../common/gaps.js';
import { sizesGiven } from '../common/iterations.js';
import type { Body } from '../common/scans.js';
import { type Carrier, scan, whileLoop } from '../common/while.js';
import type { OnnxCall } from './call.js';
import type { OnnxGraph } from './schema.js';
import { type Item, type ItemLowerings, Sequence, tensorIn } from './sequences.js';

const bodyOf = (call: OnnxCall): OnnxGraph => call.read('body', ({ graph }) => graph ?? undefined);

/** What the iterations add to a sequence is a scan output. */
function sequenceCarrier(body: Body, start: Sequence): Carrier<Sequence> {
  return {
    state: new Sequence([], start),
    next(value) {
      if (value.hidden !== start) refuse('a sequence that it does more to than extend');
      const rows = value.stacks.length > 0 ? [concat(value.stacks, 0)] : [];
      body.rows.push(...rows);
      return (results) => {
        const added = rows.map((row) => results.stacked(row));
        const stacks = added.map((own) => reshape(own, [product(own.shape.slice(0, 2)), ...own.shape.slice(2)]));
        return new Sequence([...start.stacks, ...stacks], start.hidden);
      };
    },
  };
}

function looped(call: OnnxCall, items: readonly (Item | undefined)[]): readonly Item[] {
  const [graph, sizeOf] = [bodyOf(call), sizesGiven([])];
  const starts = items.slice(2).map((item) => item ?? refuse('a state missing'));
  if (graph.inputs.length !== starts.length + 2 || graph.outputs.length <= starts.length)
    refuse('a body of other states');
  const most = call.has(0) ? sizeOf(call.x) : undefined;
  const andBelowLimit = (holds: Node, count: Node): Node =>
    call.has(0) && most === undefined ? compute('and', holds, compute('less', count, call.x)) : holds;
  return whileLoop<Node | Sequence>({
    starts,
    most: most && max(most, 0),
    enters: andBelowLimit(call.has(1) ? call.input(1) : scalar('bool', 1), scalar('int64', 0)),
    carrierOf: (body, start) => sequenceCarrier(body, start as Sequence),
    body(states, iteration) {
      const count = scalar('int64', iteration);
      const [test, ...results] = call.site.run(graph, [count, scalar('bool', 1), ...states]);
      // The standard ignores it then, and ONNX Runtime does not.
      if (!call.has(1) && !(test instanceof Gap) && sizeOf(tensorIn(test)) !== 1)
        refuse('a condition in its body, but none as an input');
      return {
        goesOn: test instanceof Gap ? test : andBelowLimit(tensorIn(test), compute('add', count, 1)),
        nexts: results.slice(0, starts.length),
        rows: results.slice(starts.length).map(tensorIn),
      };
    },
  });
}

function scanned(call: OnnxCall): readonly Value[] {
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
  const directed = (x: Node, isBackwards: number): Node => (isBackwards ? reverse(x, 0) : x);
  const inputs = call.all.slice(stateCount).map((x, at) => directed(moveAxis(x, axesIn[at], 0), backwardsIn[at]));
  return scan(call.all.slice(0, stateCount), inputs, (given) => call.site.run(body, given).map(tensorIn)).map(
    (own, at) =>
      at < stateCount || own instanceof Gap
        ? own
        : moveAxis(directed(own, backwardsOut[at - stateCount]), 0, axesOut[at - stateCount]),
  );
}

export const LOOPS: ItemLowerings = { Loop: looped, Scan: scanned };
