/** An entry's steps as loops over flat arrays, for one row. */

import { fortranType } from '../../../fortran/types.js';
import { ProgramBuilder } from '../../plan/builder.js';
import { type Entry, layOut } from '../../plan/memory.js';
import type { Step, StepOf, Storage, View } from '../../plan/steps.js';
import { isPackable, splitOffset } from '../../plan/view.js';
import { refuse } from '../../refusal.js';
import { call, type Formula, plus, times, X, Y, Z } from '../../vocabulary/formula.js';
import { countOf, product, range, type Shape } from '../../vocabulary/shapes.js';
import { add, evaluateSize, type Size, sameSizes } from '../../vocabulary/size.js';
import { arithmeticOf, boundsOf } from '../../vocabulary/types.js';
import { type Body, type Move, subscript } from './body.js';
import { converted, type Expression, expressionOf } from './expressions.js';
import { LineTransform } from './fourier.js';
import { productKernel } from './functions.js';
import type { Weights } from './weights.js';

type Indices = readonly (string | undefined)[];

const COMBINERS = { sum: plus(X, Y), product: times(X, Y), min: call('min', X, Y), max: call('max', X, Y), replace: Y };
/** A sum of more terms is added up in float64, as the engine's order of adding would also keep it accurate. */
const LONGEST_PLAIN_SUM = 32;

export class StepPrinter {
  readonly #names: Map<Storage, string>;
  #iterations: Indices = [];
  #label = '';

  /** `ports` has the names of the entry's inputs and outputs. Its only free extent is its rows. */
  constructor(
    private readonly body: Body,
    private readonly weights: Weights,
    { program, placements }: Entry,
    ports: ReadonlyMap<Storage, string>,
  ) {
    this.#names = new Map(ports);
    // Those that the memory plan puts in one place are never alive together.
    const places = new Map<string, number>();
    for (const { storage, offset } of layOut(program, placements, () => 1)) {
      const key = `${storage.dtype} ${offset}`;
      places.set(key, places.get(key) ?? places.size + 1);
      this.#names.set(storage, body.array(`t${places.get(key)}`, storage.dtype, inOneRow(storage.length)));
    }
  }

  print(steps: readonly Step[]): void {
    const depth = this.#iterations.length;
    for (let at = 0; at < steps.length; ) {
      const loop = steps[at].loops[depth];
      const inside = loop ? steps.filter(({ loops }) => loops[depth] === loop) : [steps[at]];
      at += inside.length;
      if (!loop) this.#step(inside[0]);
      else {
        const iteration = this.body.scalar(`iteration${depth > 0 ? depth + 1 : ''}`, 'integer');
        this.body.heading('A loop of the model');
        this.#iterations = [...this.#iterations, iteration];
        this.body.block(`do ${iteration} = 0, ${inOneRow(loop.tripCount) - 1}`, 'end do', () => {
          if (loop.going) this.body.line(`if (.not. any(${this.#whole(loop.going)})) exit`);
          this.print(inside);
        });
        this.#iterations = this.#iterations.slice(0, -1);
      }
    }
  }

  /** All of an intermediate. */
  #whole({ storage }: View): string {
    return `${this.#names.get(storage)}(:${inOneRow(storage.length) - 1})`;
  }

  #element(view: View, indices: Indices, ...further: readonly Move[]): Expression {
    const { storage } = view;
    const { start, loopStrides } = splitOffset(view.offset, this.#iterations.length);
    const moves = [...loopStrides, ...view.strides].map(
      (stride, at): Move => [[...this.#iterations, ...indices][at], inOneRow(stride)],
    );
    const name = this.#names.get(storage) ?? this.weights.nameOf(storage, this.#label);
    this.#names.set(storage, name);
    return { text: `${name}(${subscript(inOneRow(start), [...moves, ...further])})`, dtype: storage.dtype };
  }

  #over(shape: Shape, inside: (indices: Indices) => void): void {
    this.body.over(shape.map(inOneRow), inside);
  }

  #assign(
    target: Expression,
    formula: Formula,
    inputs: readonly Expression[],
    type = arithmeticOf(target.dtype),
  ): void {
    const value =
      formula === X && inputs[0].dtype === target.dtype
        ? inputs[0]
        : expressionOf(this.body, formula, type, inputs, inOneRow);
    this.body.line(`${target.text} = ${converted(this.body.scope, value, target.dtype).text}`);
  }

  #step(step: Step): void {
    const { output, label } = step;
    if (output.shape.some((extent) => inOneRow(extent) === 0)) return;
    this.#label = label;
    this.body.heading(`${label && `'${label}': `}${step.kind}`);
    (this.#printers[step.kind as 'map'] as (own: Step) => void)(step);
  }

  readonly #printers: { readonly [Kind in Exclude<Step['kind'], 'extent'>]: (step: StepOf<Kind>) => void } = {
    map: ({ output, inputs, formula, arithmetic }) =>
      this.#over(output.shape, (at) =>
        this.#assign(
          this.#element(output, at),
          formula,
          inputs.map((input) => this.#element(input, at)),
          arithmetic,
        ),
      ),
    product: (step) => this.#product(step),
    attention: (step) => this.#attention(step),
    reduce: (step) => this.#reduce(step),
    gather: (step) =>
      this.#over(step.output.shape, (at) => {
        const [data] = step.inputs;
        this.#assign(this.#element(step.output, at), X, [this.#element(data, [...at, this.#index(step, data, at)])]);
      }),
    scatter: (step) => this.#scatter(step),
    iota: ({ output }) =>
      this.#over(output.shape, (at) => this.body.line(`${this.#element(output, at).text} = ${at[0] ?? 0}`)),
    sort: (step) => this.#sort(step),
    fourier: (step) => this.#fourier(step),
    trees: (step) => this.#trees(step),
    random: () => refuse('draws random numbers, which a pure procedure cannot. Pass the noise as an input'),
  };

  #product({ output, inputs: [left, right, ...others], batchRank, formula, isBfloat16 }: StepOf<'product'>): void {
    if (isBfloat16) refuse('multiplies in bfloat16. Compile it without --precision bfloat16');
    const { body } = this;
    const [dtype, rank] = [arithmeticOf(output.storage.dtype), output.shape.length - 1];
    const [columns, depth] = [inOneRow(output.shape[rank]), left.shape.slice(rank).map(inOneRow)];
    const sums = body.array(`sums_${body.scope.kind(dtype)}`, dtype, columns);
    const isPacked = batchRank === 0 && isPackable(right) && inOneRow(left.strides[left.shape.length - 1]) === 1;
    const packed = isPacked
      ? new ProgramBuilder().dense({ ...right, storage: { ...right.storage, weight: undefined } })
      : undefined;
    const flat = (indices: Indices): string =>
      subscript(
        0,
        indices.map((index, at): Move => [index, countOf(depth.slice(at + 1))]),
      );
    this.#over(output.shape.slice(0, rank), (row) => {
      body.line(`${sums}(:${columns - 1}) = 0`);
      body.over(packed ? depth.slice(0, -1) : depth, (terms) => {
        const x = this.#element(left, [...row, ...terms]).text;
        if (packed) {
          const w = this.#element(
            packed,
            [],
            ...terms.map((index, at): Move => [index, countOf(depth.slice(at + 1)) * columns]),
          ).text;
          body.callsWith(dtype, columns);
          body.line(`call ${productKernel(body.scope, dtype, columns)}(${depth.at(-1)}, ${w}, ${x}, ${sums})`);
          return;
        }
        // The right factor has the same depth, in a shape of its own.
        const own = right.shape.slice(batchRank, -1).map(inOneRow);
        const places = sameSizes(own, depth)
          ? terms
          : own.map((extent, at) => `mod((${flat(terms)}) / ${countOf(own.slice(at + 1))}, ${extent})`);
        body.over([columns], ([column]) => {
          const sum = `${sums}(${column ?? 0})`;
          body.line(
            `${sum} = ${sum} + ${x} * ${this.#element(right, [...row.slice(0, batchRank), ...places, column]).text}`,
          );
        });
      });
      body.over([columns], ([column]) => {
        const [target, ...operands] = [output, ...others].map((view) => this.#element(view, [...row, column]));
        this.#assign(target, formula, [{ text: `${sums}(${column ?? 0})`, dtype }, ...operands]);
      });
    });
  }

  #attention({ output, inputs: [queries, keys, values, ...others], formula, sparesBlind }: StepOf<'attention'>): void {
    const { body } = this;
    const dtype = arithmeticOf(output.storage.dtype);
    const [features, count, width] = [...keys.shape.slice(-2), ...output.shape.slice(-1)].map(inOneRow);
    const [scores, largest, total] = [
      body.array(`sums_${body.scope.kind(dtype)}`, dtype, count),
      ...['largest', 'total'].map((name) => body.scalar(`${name}_${body.scope.kind(dtype)}`, fortranType(dtype))),
    ];
    const [all, score] = [`${scores}(:${count - 1})`, (key = '0') => ({ text: `${scores}(${key})`, dtype })];
    this.#over(output.shape.slice(0, -1), (query) => {
      const at = (view: View, ...place: Indices): Expression => this.#element(view, [...query.slice(0, -1), ...place]);
      const own = (view: View, last?: string): Expression => this.#element(view, [...query, last]);
      body.line(`${all} = 0`);
      body.over([features, count], ([feature, key]) =>
        this.#assign(score(key), plus(X, times(Y, Z)), [score(key), own(queries, feature), at(keys, feature, key)]),
      );
      body.over([count], ([key]) => this.#assign(score(key), formula, [score(key), ...others.map((x) => own(x, key))]));
      body.line(`${largest} = maxval(${all})`);
      if (sparesBlind) body.line(`${largest} = max(${largest}, -huge(${largest}))`);
      body.line(`${all} = exp(${all} - ${largest})`);
      body.line(`${total} = sum(${all})`);
      body.line(`if (${total} > 1) ${all} = ${all} / ${total}`);
      body.over([width], ([column]) => body.line(`${own(output, column).text} = 0`));
      body.over([count, width], ([key, column]) =>
        this.#assign(own(output, column), plus(X, times(Y, Z)), [
          own(output, column),
          score(key),
          at(values, key, column),
        ]),
      );
    });
  }

  #reduce({ output, inputs, reduction }: StepOf<'reduce'>): void {
    const [own, terms] = [arithmeticOf(output.storage.dtype), inputs[0].shape.slice(output.shape.length)];
    const dtype =
      own === 'float32' && reduction === 'sum' && inOneRow(product(terms)) > LONGEST_PLAIN_SUM ? 'float64' : own;
    const total = { text: this.body.scalar(`total_${this.body.scope.kind(dtype)}`, fortranType(dtype)), dtype };
    const [least, greatest] = boundsOf(dtype);
    this.#over(output.shape, (at) => {
      this.#assign(total, { constant: { sum: 0, product: 1, min: greatest, max: least }[reduction] }, []);
      this.#over(terms, (term) => {
        const factors = inputs.map((input) => this.#element(input, [...at, ...term]));
        this.#assign(total, factors.length > 1 ? plus(X, times(Y, Z)) : COMBINERS[reduction], [total, ...factors]);
      });
      this.#assign(this.#element(output, at), X, [total]);
    });
  }

  /** A variable that holds the checked index into the last axis of `lines`. */
  #index({ kind, inputs, indexing, label }: StepOf<'gather' | 'scatter'>, lines: View, at: Indices): string {
    const { body } = this;
    const [place, extent] = [body.scalar('place', fortranType('int64')), inOneRow(lines.shape[lines.shape.length - 1])];
    body.line(`${place} = ${this.#element(inputs[1], at).text}`);
    if (indexing === 'fromEnd') body.line(`if (${place} < 0) ${place} = ${place} + ${extent}`);
    if (indexing !== 'lenient') {
      const message = indexing === 'assertion' ? label : `An index from ${label} is out of range.`;
      body.block(`if (${place} < 0 .or. ${place} >= ${extent}) then`, 'end if', () => body.stop(message));
    } else if (kind === 'gather') {
      body.line(
        `${place} = min(max(${place}, ${body.scope.number(0, 'int64')}), ${body.scope.number(extent - 1, 'int64')})`,
      );
    }
    return place;
  }

  #scatter(step: StepOf<'scatter'>): void {
    const { output, inputs, combination } = step;
    this.#over(inputs[0].shape, (at) => {
      const place = this.#index(step, output, at);
      const [target, update] = [this.#element(output, [...at, place]), this.#element(inputs[0], at)];
      this.body.block(`if (${place} >= 0 .and. ${place} < ${inOneRow(output.shape[at.length])}) then`, 'end if', () =>
        this.#assign(target, COMBINERS[combination], [target, update]),
      );
    });
  }

  /** Insertion keeps equal keys in order, and needs no memory. */
  #sort({ output, inputs: [keys], isFalling }: StepOf<'sort'>): void {
    const { body } = this;
    const place = body.scalar('slot', 'integer');
    this.#over(output.shape, (at) => {
      const [line, next] = [at.slice(0, -1), at.at(-1) ?? '0'];
      const order = (index: string): string => this.#element(output, [...line, index]).text;
      const [held, fresh] = [order(`(${place} - 1)`), next].map((index) => this.#element(keys, [...line, index]).text);
      const [low, high] = isFalling ? [fresh, held] : [held, fresh];
      body.block(`do ${place} = ${next}, 1, -1`, 'end do', () => {
        body.line(`if (${low} <= ${high} .or. ${high} /= ${high}) exit`);
        body.line(`${order(place)} = ${order(`(${place} - 1)`)}`);
      });
      body.line(`${order(place)} = ${next}`);
    });
  }

  #fourier({ output, inputs, isInverse, exponent, ...step }: StepOf<'fourier'>): void {
    const { body } = this;
    const [length, [parts, count]] = [inOneRow(step.length), output.shape.slice(-2).map(inOneRow)];
    const dtype = arithmeticOf(output.storage.dtype);
    const line = new LineTransform(body, dtype, length, isInverse, inputs.length === 1);
    this.#over(output.shape.slice(0, -2), (row) => {
      line.transform(() =>
        this.#over(inputs[0].shape.slice(-1), ([at]) => {
          const copies = parts === 1 ? ` * min(2, 1 + mod(2 * ${at ?? 0}, ${length}))` : '';
          for (const [part, input] of inputs.entries())
            body.line(`${line.point(at, part)} = ${this.#element(input, [...row, at]).text}${copies}`);
        }),
      );
      body.over([count], ([at]) => {
        for (const part of range(0, parts)) {
          const target = this.#element(output, [...row, part ? '1' : undefined, at]);
          this.#assign(target, times(X, length ** -exponent), [{ text: line.point(at, part), dtype }]);
        }
      });
    });
  }

  #trees({ output, inputs: [features, roots, nodes, thresholds] }: StepOf<'trees'>): void {
    const { body } = this;
    const link = body.scalar('link', 'integer');
    const field = (column: number): string =>
      this.#element({ ...nodes, offset: add(nodes.offset, column) }, [link]).text;
    this.#over(output.shape, ([row, tree]) => {
      const value = this.#element(features, [row, field(0)]).text;
      body.line(`${link} = ${this.#element(roots, [tree]).text}`);
      body.block(`do while (${link} >= 0)`, 'end do', () => {
        const isFirst = `${value} <= ${this.#element(thresholds, [link]).text} .or. (${value} /= ${value} .and. ${field(3)} == 1)`;
        body.line(`${link} = merge(${field(1)}, ${field(2)}, ${isFirst})`);
      });
      body.line(`${this.#element(output, [row, tree]).text} = -1 - ${link}`);
    });
  }
}

export function inOneRow(size: Size): number {
  return evaluateSize(size, () => 1);
}
