/** Fourier transforms, one line at a time. An array has all its real parts, and then its imaginary ones. */

import { fortranType } from '../../../fortran/types.js';
import { primeFactors } from '../../vocabulary/fourier.js';
import type { Arithmetic } from '../../vocabulary/types.js';
import { type Body, subscript } from './body.js';
import { writePure } from './scope.js';

/** A greater prime factor is cheaper by Bluestein's method. */
const GREATEST_RADIX = 61;

/** Stockham's algorithm, with one pass for each prime factor or 4. */
const PASSES = `
  integer, intent(in) :: n
  REAL, intent(in) :: roots(0:n - 1, 2)
  REAL, intent(inout) :: z(0:n - 1, 2), old(0:n - 1, 2)
  integer :: done, radix, apart, bin, term, turns, to, from, i
  done = 1
  do while (done < n)
    radix = merge(4, 2, mod(n / done, 4) == 0)
    do while (mod(n / done, radix) /= 0)
      radix = radix + 1
    end do
    apart = n / done / radix
    old = z
    do bin = 0, done * radix - 1
      to = bin * apart
      from = mod(bin, done) * radix * apart
      z(to:to + apart - 1, :) = old(from:from + apart - 1, :)
      turns = 0
      do term = 1, radix - 1
        from = from + apart
        turns = turns + to
        if (turns >= n) turns = turns - n
        do i = 0, apart - 1
          z(to + i, 1) = z(to + i, 1) + old(from + i, 1) * roots(turns, 1) - old(from + i, 2) * roots(turns, 2)
          z(to + i, 2) = z(to + i, 2) + old(from + i, 1) * roots(turns, 2) + old(from + i, 2) * roots(turns, 1)
        end do
      end do
    end do
    done = done * radix
  end do`;

const CONJUGATE_PRODUCT = `
  integer, intent(in) :: n
  REAL, intent(in) :: roots(0:n - 1, 2)
  REAL, intent(inout) :: z(0:n - 1, 2), old(0:n - 1, 2)
  old = z
  z(:, 1) = old(:, 1) * roots(:, 1) - old(:, 2) * roots(:, 2)
  z(:, 2) = -old(:, 1) * roots(:, 2) - old(:, 2) * roots(:, 1)`;

export class LineTransform {
  /** The length, or that of Bluestein's convolution. */
  readonly #size: number;
  readonly #points: string;

  /** Prints what all lines share. */
  constructor(
    private readonly body: Body,
    private readonly dtype: Arithmetic,
    private readonly length: number,
    isInverse: boolean,
    private readonly isOfReals: boolean,
  ) {
    const isSmooth = Math.max(...primeFactors(length)) <= GREATEST_RADIX;
    const size = isSmooth ? length : 2 ** Math.ceil(Math.log2(2 * length - 1));
    [this.#size, this.#points] = [size, body.array(`points_${body.scope.kind(dtype)}`, dtype, 4 * size)];
    // The sines of half turns are exactly 0.
    const fill = (table: string, period: number, turnsAt: (at: string) => string): void =>
      body.over([size], ([at = '0']) => {
        const turn = body.scope.number(((isInverse ? 2 : -2) * Math.PI) / period, 'float64');
        const wave = (name: string): string => `real(${name}(${turn} * ${turnsAt(at)}), ${body.scope.kind(dtype)})`;
        body.line(`${table}(${at}) = ${wave('cos')}`);
        body.line(`${table}(${size} + ${at}) = merge(0, 1, 2 * ${turnsAt(at)} == ${period}) * ${wave('sin')}`);
      });
    fill(this.#table('roots'), size, (at) => at);
    if (isSmooth) return;
    const [one, period] = [1, 2 * length].map((value) => body.scope.number(value, 'int64'));
    fill(this.#table('chirp'), 2 * length, (at) => `mod((${one} * min(${at}, ${size} - ${at}))**2, ${period})`);
    body.line(`${this.#whole(this.#points)} = ${this.#whole(this.#table('chirp'))} / ${size}`);
    this.#call('fourier', 'roots');
    body.line(`${this.#whole(this.#table('filter'))} = ${this.#whole(this.#points)}`);
  }

  point(at: string | undefined, part: number): string {
    return `${this.#points}(${subscript(part * this.#size, [[at, 1]])})`;
  }

  /** `fill` prints what sets the points that are not 0. */
  transform(fill: () => void): void {
    this.body.line(`${this.#whole(this.#points)} = 0`);
    fill();
    if (this.#size === this.length) {
      this.#call('fourier', 'roots');
      return;
    }
    // A transform between two conjugations goes the other way.
    for (const table of ['chirp', 'filter']) {
      this.#call('conjugate_product', table);
      this.#call('fourier', 'roots');
    }
    this.#call('conjugate_product', 'chirp');
    const imaginary = `${this.#points}(${this.#size}:${2 * this.#size - 1})`;
    this.body.line(`${imaginary} = -${imaginary}`);
    if (this.isOfReals) this.body.line(`${this.point(undefined, 1)} = 0`);
  }

  #table(name: string): string {
    return this.body.array(`${name}_${this.body.scope.kind(this.dtype)}`, this.dtype, 2 * this.#size);
  }

  #whole(array: string): string {
    return `${array}(:${2 * this.#size - 1})`;
  }

  #call(wanted: 'fourier' | 'conjugate_product', table: string): void {
    const { scope } = this.body;
    const routine = scope.name(`${wanted}_${scope.kind(this.dtype)}`, (name) =>
      writePure(scope.functions, 'subroutine', name, ['n', 'roots', 'z', 'old'], () => {
        for (const line of (wanted === 'fourier' ? PASSES : CONJUGATE_PRODUCT).split('\n').slice(1))
          scope.functions.statement(line.slice(2).replace('REAL', fortranType(this.dtype)));
      }),
    );
    this.body.line(
      `call ${routine}(${this.#size}, ${this.#table(table)}, ${this.#points}, ${this.#points}(${2 * this.#size}))`,
    );
  }
}
