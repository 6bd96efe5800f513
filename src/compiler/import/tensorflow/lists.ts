/** TensorLists, and TensorFlow 1's TensorArrays, whose "flow" stands for the list here. */

import { assumeAtLeast } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { sumOf } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { padAxis } from '../../graph/ops/pad.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { scatterAt } from '../../layers/indexing.js';
import { withSliceSet } from '../../layers/overwrite.js';
import { entryAt } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { product, type Shape } from '../../vocabulary/shapes.js';
import { add, max, multiply, type Size, sameSizes, subtract } from '../../vocabulary/size.js';
import type { Progression } from '../common/iterations.js';
import type { TfCall, TfLowerings } from './call.js';
import { extentsOf } from './tensors.js';
import { asList, DONE, GrowingList, TensorList, type Whole } from './values.js';

const listOf = (items: Node): TensorList =>
  new TensorList({ dtype: items.dtype, length: items.shape[0] ?? refuse('a scalar as a list'), items });

/** An operand that gives the shape of an item has -1 for what it does not know. */
function itemShapeIn(call: TfCall, at: number): Shape | undefined {
  const shape = call.input(at).shape.length === 1 ? call.knownSizes(at) : undefined;
  return shape?.includes(-1) ? undefined : shape;
}

const reserve = (call: TfCall, length: Size, shapeAt = 0): TensorList =>
  new TensorList({ dtype: call.type('element_dtype'), length, itemShape: itemShapeIn(call, shapeAt) });

function itemsOf(call: TfCall, at: number, shapeAt?: number): Node {
  const list = asList(call.value(at));
  return list.stacked(shapeAt === undefined ? undefined : itemShapeIn(call, shapeAt));
}

function lengthened(items: Node, length: Size): Node {
  return padAxis(items, 0, 0, max(subtract(length, items.shape[0]), 0), 0);
}

/** The list after each of `entries` is set at its place. */
export function withEntries(list: TensorList, { start, step }: Progression, entries: Node, grows: boolean): TensorList {
  const end = add(start, multiply(subtract(entries.shape[0], 1), Math.max(step, 0)), 1);
  const old = lengthened(list.stacked(entries.shape.slice(1)), grows ? end : 0);
  const items = reshape(withSliceSet(old, 0, start, step, entries), old.shape);
  return new TensorList({ ...list.with(items).fields, grows: grows || list.fields.grows });
}

function setItem(call: TfCall, list: Whole, item: Node): Whole {
  if (list instanceof GrowingList) return list.with(call.input(1), item);
  const [whole, [start]] = [asList(list), call.knownSizes(1) ?? []];
  const grows = call.flag('resize_if_index_out_of_bounds') || !!whole.fields.grows;
  if (start !== undefined) return withEntries(whole, { start, step: 1 }, insertAxes(item, [0]), grows);
  if (grows) refuse('a list whose length is not known until a call');
  return whole.with(scatterAt('replace', whole.stacked(item.shape), [call.input(1)], item, 'strict'));
}

function itemAt(items: Node, place: Size): Node {
  assumeAtLeast(place, 0);
  return entryAt(items, 0, place);
}

function getItem(call: TfCall, items: Node): Node {
  const [place] = call.knownSizes(1) ?? [];
  return place === undefined ? take(items, reshape(call.input(1), []), 0, 'strict') : itemAt(items, place);
}

function push(call: TfCall): Whole {
  const [list, item] = [call.value(0), call.input(1)];
  if (list instanceof GrowingList) return list.with(scalar('int64', list.end), item);
  return withEntries(asList(list), { start: asList(list).fields.length, step: 1 }, insertAxes(item, [0]), true);
}

function pop(call: TfCall): Whole[] {
  const list = asList(call.value(0));
  const [items, last] = [list.fields.items ?? list.stacked(), subtract(list.fields.length, 1)];
  // A loop saves even the shapes that its gradient needs, and these must stay known.
  const isRepeated = items.op === 'broadcast' && sameSizes(items.inputs[0].shape, items.shape.with(0, 1));
  return [list.cutTo(last), isRepeated ? dropAxes(items.inputs[0], [0]) : itemAt(items, last)];
}

/** True if the operand is `0, 1, 2, …`, as it is where a whole array is stacked or unstacked. */
function isRange(call: TfCall, at: number): boolean {
  const places = call.input(at);
  const source = places.op === 'cast' ? places.inputs[0] : places;
  return source.op === 'iota' || !!call.knownSizes(at)?.every((place, index) => place === index);
}

function gatherItems(call: TfCall, items: Node): Node {
  return isRange(call, 1) ? slice(items, 0, 0, call.input(1).shape[0]) : take(items, call.input(1), 0, 'strict');
}

function scatterItems(call: TfCall, list: TensorList, placesAt: number, entries: Node): TensorList {
  if (isRange(call, placesAt)) return list.with(withEntries(list, { start: 0, step: 1 }, entries, true).stacked());
  return list.with(
    scatterAt('replace', list.stacked(entries.shape.slice(1)), [call.input(placesAt)], entries, 'strict'),
  );
}

function joinItems(items: Node): Node {
  return reshape(items, [product(items.shape.slice(0, 2)), ...items.shape.slice(2)]);
}

function resize(call: TfCall): TensorList {
  const [list, length] = [asList(call.value(0)), call.size(1)];
  return (list.fields.items ? list.with(lengthened(list.stacked(), length)) : list).cutTo(length);
}

function itemShape(call: TfCall): Node {
  const list = call.value(0);
  const { items, itemShape } = asList(list instanceof GrowingList ? list.first : list).fields;
  const [shape, dtype] = [items?.shape.slice(1) ?? itemShape, call.type('shape_type')];
  return shape ? vector(dtype, shape) : scalar(dtype, -1);
}

function newArray(call: TfCall): Whole[] {
  const declared = call.attribute('element_shape')?.shape;
  const extents = declared && !declared.unknownRank ? extentsOf(declared) : [-1];
  const [dtype, itemShape] = [call.type('dtype'), extents.includes(-1) ? undefined : extents];
  return [DONE, new TensorList({ dtype, length: call.size(0), itemShape, grows: call.flag('dynamic_size') })];
}

const lengthOf = (list: Whole): Node => scalar('int32', asList(list).fields.length);

export const LISTS: TfLowerings = {
  EmptyTensorList: (call) => reserve(call, 0),
  TensorArrayConcatV3: (call) => joinItems(itemsOf(call, 1)),
  TensorArrayGatherV3: (call) => gatherItems(call, itemsOf(call, 2)),
  TensorArrayReadV3: (call) => getItem(call, itemsOf(call, 2)),
  TensorArrayScatterV3: (call) => scatterItems(call, asList(call.value(3)), 1, call.input(2)),
  TensorArraySizeV3: (call) => lengthOf(call.value(1)),
  TensorArrayV3: newArray,
  TensorArrayWriteV3: (call) => setItem(call, call.value(3), call.input(2)),
  TensorListConcatV2: (call) => joinItems(itemsOf(call, 0, 1)),
  TensorListElementShape: itemShape,
  TensorListFromTensor: ({ x }) => listOf(x),
  TensorListGather: (call) => gatherItems(call, itemsOf(call, 0, 2)),
  TensorListGetItem: (call) => getItem(call, itemsOf(call, 0, 2)),
  TensorListLength: (call) => lengthOf(call.value(0)),
  TensorListPopBack: pop,
  TensorListPushBack: push,
  TensorListReserve: (call) => reserve(call, call.size(1)),
  TensorListResize: resize,
  TensorListScatterIntoExistingList: (call) => scatterItems(call, asList(call.value(0)), 2, call.input(1)),
  TensorListScatterV2: (call) => scatterItems(call, reserve(call, max(call.size(3), 0), 2), 1, call.x),
  TensorListSetItem: (call) => setItem(call, call.value(0), call.input(2)),
  TensorListStack: (call) => itemsOf(call, 0, 1),
};

function addLists(call: TfCall): TensorList {
  const lists = call.values.map(asList);
  const total = sumOf(lists.map((list) => list.fields.items && list.stacked()));
  return total ? lists[0].with(total) : lists[0];
}

function emptied(call: TfCall): TensorList {
  const { items, ...fields } = asList(call.value(0)).fields;
  return new TensorList({ ...fields, itemShape: items?.shape.slice(1) ?? fields.itemShape });
}

/** What the gradient of a loop does to whole lists. */
export const ON_LISTS: TfLowerings = { AddN: addLists, ZerosLike: emptied };
