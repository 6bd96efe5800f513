import type { Node } from '../graph/node.js';
import { broadcast, zerosLike } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute } from '../graph/ops/elementwise.js';
import { input } from '../graph/ops/input.js';
import { iota } from '../graph/ops/iota.js';
import { reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { ancestorsOf } from '../graph/rewrite.js';
import { product, type Shape } from '../vocabulary/shapes.js';
import { add, evaluateSize, type Size, subtract, TYPICAL_EXTENT } from '../vocabulary/size.js';
import { gradientsOf } from './gradient.js';
import { tangentsOf } from './tangent.js';
import { vectorise } from './vectorise.js';

/**
 * For each output, for each input, `[batch, input's axes…, output's axes…]`. Rows along `rowExtent` are
 * independent, so one direction serves them all at once.
 */
export function jacobiansOf(
  outputs: readonly Node[],
  inputs: readonly Node[],
  rowExtent: string | undefined,
): Node[][] {
  const batch = rowExtent === undefined ? [] : [rowExtent];
  const axisOf = (x: Node): number => x.shape.indexOf(rowExtent as string);
  const isShared = (x: Node): boolean => axisOf(x) < 0;
  const rowOf = (x: Node): Shape => x.shape.filter((extent) => extent !== rowExtent);
  const widthOf = (side: readonly Node[]): Size => add(...side.map((x) => product(rowOf(x))));
  const isCheaperForwards = evaluateSize(subtract(widthOf(inputs), widthOf(outputs)), () => TYPICAL_EXTENT) <= 0;
  const isEndless = ancestorsOf(outputs).some(({ regions }) => regions.some((region) => region.isEndless));
  // Backwards, the rows' derivatives by an input that they share would be added up.
  const isForwards = isCheaperForwards || isEndless || (rowExtent !== undefined && inputs.some(isShared));
  const [seeded, reached] = isForwards ? [inputs, outputs] : [outputs, inputs];

  const seeds = seeded.map((x) => input('direction', x.dtype, x.shape));
  const pairs = seeded.map((x, at) => [x, seeds[at]] as const);
  const images = isForwards ? tangentsOf(outputs, new Map(pairs)) : gradientsOf(pairs, inputs);

  const count = widthOf(seeded);
  const startOf = (at: number): Size => widthOf(seeded.slice(0, at));
  const directions = seeds.map((seed, at) => {
    const places = compute('add', iota(product(rowOf(seed))), scalar('int64', startOf(at)));
    const units = cast(compute('equal', reshape(iota(count), [count, 1]), places), seed.dtype);
    return [
      seed,
      broadcast(reshape(units, [count, ...seed.shape.map((extent) => (extent === rowExtent ? 1 : extent))]), [
        count,
        ...seed.shape,
      ]),
    ] as const;
  });
  const stacks = vectorise(
    images.map((image, at) => image ?? zerosLike(reached[at])),
    new Map(directions),
    count,
  );

  return outputs.map((y, output) =>
    inputs.map((x, own) => {
      const [from, to] = isForwards ? [own, output] : [output, own];
      const block = slice(stacks[to], 0, startOf(from), product(rowOf(seeded[from])));
      const rowsFirst = isShared(reached[to]) ? block : moveAxis(block, axisOf(reached[to]) + 1, 1);
      const flat = reshape(rowsFirst, [block.shape[0], ...batch, product(rowOf(reached[to]))]);
      const ordered = moveAxis(flat, 0, isForwards ? -2 : -1);
      return cast(reshape(ordered, [...batch, ...rowOf(x), ...rowOf(y)]), y.dtype);
    }),
  );
}
