/** PyTorch's tensors, which share memory and can be written to, in terms of the graph's nodes, which cannot. */

import type { Node } from '../../../graph/node.js';
import { take } from '../../../graph/ops/gather.js';
import { placesOfTruths } from '../../../layers/selection.js';
import { refuse } from '../../../refusal.js';
import type { Cell, Heap } from './heap.js';
import { isMoving, withMovingSliceFirst } from './moving-slices.js';
import {
  denseStrides,
  keepsOrder,
  negates,
  placeholder,
  readThrough,
  type Strides,
  stepsOf,
  stridesThrough,
  type View,
  writeThrough,
} from './views.js';

/** Memory. It holds nothing once a write to a twin may have changed it. */
interface Storage {
  readonly cell: Cell<Node | undefined>;
  /** Storages that PyTorch may or may not have made one, this among them. */
  twins: Set<Storage>;
}

/** `x[mask]` keeps all its rows in the graph for as long as the others make no difference, so rows stay independent. */
export interface Selection {
  /** Of rank 1. */
  readonly mask: Node;
  readonly axis: number;
}

interface Layout {
  readonly strides: Strides;
  /** No axes have been swapped, so an element-wise result is dense. */
  readonly inOrder: boolean;
  readonly selection?: Selection;
  /** It reads as the negative of its memory, as the imaginary part of `z.conj()` does. */
  readonly isNegated?: boolean;
}

interface Place extends Layout {
  readonly storage: Storage;
  readonly viewed?: { readonly place: Place; readonly view: View };
  /** The last reading, and what the storage held then. */
  cache?: readonly [Node, Node];
}

function readAt(place: Place, stored: Node): Node {
  if (!place.viewed) return stored;
  if (place.cache?.[0] !== stored)
    place.cache = [stored, readThrough(place.viewed.view, readAt(place.viewed.place, stored))];
  return place.cache[1];
}

function normalised(place: Place, view: View): Place['viewed'] {
  if (!stepsOf(view)?.some(isMoving)) return { place, view };
  let [root, chain] = [place, [view]];
  for (; root.viewed; root = root.viewed.place) chain = [root.viewed.view, ...chain];
  const [{ source }, steps] = [chain[0], chain.map(stepsOf)];
  const result = steps.every((own) => own !== undefined) && withMovingSliceFirst(source, steps.flat());
  return result ? { place: root, view: { source, result } } : { place, view };
}

function contentOf({ cell }: Storage): Node {
  return cell.get() ?? refuse('a tensor that a write to another may have changed; call .clone() before the write');
}

export class Tensor {
  /** An operator such as `unsqueeze_` changes this. */
  readonly place: Cell<Place>;

  private constructor(
    private readonly heap: Heap,
    place: Place,
  ) {
    this.place = heap.cell(place);
  }

  /** A tensor with memory of its own, dense unless `layout` says otherwise. */
  static of(heap: Heap, node: Node, layout?: Partial<Layout>): Tensor {
    const storage: Storage = { cell: heap.cell<Node | undefined>(node), twins: new Set() };
    storage.twins.add(storage);
    return new Tensor(heap, { storage, strides: denseStrides(node.shape), inOrder: true, ...layout });
  }

  get layout(): Layout {
    return this.place.get();
  }

  get storage(): Storage {
    return this.place.get().storage;
  }

  /** Its type and shape, which can be had without using its values. */
  get form(): Pick<Node, 'dtype' | 'shape'> {
    const { viewed, storage } = this.place.get();
    return viewed?.view.result ?? (storage.cell.first as Node);
  }

  /** With the rows that a selection leaves out. */
  readWhole(): Node {
    return readAt(this.place.get(), contentOf(this.storage));
  }

  read(): Node {
    return this.compacted().readWhole();
  }

  /** A view of just the selected rows, whose number each call must then work out. */
  compacted(): Tensor {
    const { selection } = this.layout;
    if (!selection) return this;
    const source = placeholder(this.form);
    return this.view({ source, result: take(source, placesOfTruths(selection.mask), selection.axis, 'lenient') });
  }

  view(view: View, selection?: Selection): Tensor {
    const place = this.place.get();
    const layout = {
      strides: stridesThrough(view, place.strides),
      inOrder: place.inOrder && keepsOrder(view),
      selection,
      isNegated: negates(view.result) !== Boolean(place.isNegated),
    };
    return new Tensor(this.heap, { storage: place.storage, viewed: normalised(place, view), ...layout });
  }

  /** The same elements, with the strides that they have when counted in complex numbers, or in their parts. */
  restrided(strides: Strides): Tensor {
    return new Tensor(this.heap, { ...this.place.get(), strides });
  }

  /** `value` has this tensor's type and shape. */
  write(value: Node): void {
    const { storage } = this;
    let [place, written] = [this.place.get(), value];
    for (; place.viewed; place = place.viewed.place) {
      written = writeThrough(place.viewed.view, readAt(place.viewed.place, contentOf(storage)), written);
    }
    for (const twin of storage.twins) twin.cell.set(twin === storage ? written : undefined);
  }

  /** Records that the two may share memory: after a write to one, the other can no longer be read. */
  mayShare(other: Tensor): this {
    const [many, few] = [this.storage.twins, other.storage.twins].sort((a, b) => b.size - a.size);
    for (const twin of few) {
      many.add(twin);
      twin.twins = many;
    }
    return this;
  }

  become(other: Tensor): void {
    this.place.set(other.place.get());
  }
}
