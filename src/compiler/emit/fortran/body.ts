import { fortranType } from '../../../fortran/types.js';
import { FortranWriter, list, literal } from '../../../fortran/writer.js';
import { printable } from '../../../signature/text.js';
import { BYTES_PER_ELEMENT, type PlanDType } from '../../vocabulary/types.js';
import type { ModuleScope } from './scope.js';

/** A loop variable, or any integer expression, and the number of elements that it moves by. */
export type Move = readonly [index: string | undefined, stride: number];

/** `3 + i + 40 * j` */
export function subscript(start: number, moves: readonly Move[]): string {
  const terms = moves.flatMap(([index, stride]) =>
    !index || stride === 0
      ? []
      : [Math.abs(stride) === 1 ? `${stride < 0 ? '-' : ''}${index}` : `${stride} * ${index}`],
  );
  return [...(start === 0 && terms.length > 0 ? [] : [start]), ...terms.reverse()].join(' + ').replaceAll('+ -', '- ');
}

/** The statements of a procedure, and the local variables that they turn out to need. */
export class Body {
  #code = new FortranWriter(2);
  /** By type, each local's number of elements, or 0 for a scalar. */
  readonly #locals = new Map<string, Map<string, number>>();
  #depth = 0;
  #bytes = 0;
  #calleeBytes = 0;

  constructor(readonly scope: ModuleScope) {}

  /** Of its local arrays, and those of what it calls. */
  get stackBytes(): number {
    return this.#bytes + this.#calleeBytes;
  }

  /** Notes a call of a procedure that has a local array. */
  callsWith(dtype: PlanDType, length: number): void {
    this.#calleeBytes = Math.max(this.#calleeBytes, length * BYTES_PER_ELEMENT[dtype]);
  }

  scalar(wanted: string, type: string): string {
    return this.#declare(wanted, type, 0).name;
  }

  /** It counts from 0, and is as long as its longest use. */
  array(wanted: string, dtype: PlanDType, length: number): string {
    const { name, growth } = this.#declare(wanted, fortranType(dtype), Math.max(length, 1));
    this.#bytes += growth * BYTES_PER_ELEMENT[dtype];
    return name;
  }

  #declare(wanted: string, type: string, length: number): { name: string; growth: number } {
    const [name, locals] = [this.scope.name(wanted), this.#locals.get(type) ?? new Map<string, number>()];
    const before = locals.get(name) ?? 0;
    this.#locals.set(type, locals.set(name, Math.max(before, length)));
    return { name, growth: Math.max(0, length - before) };
  }

  line(text: string): void {
    this.#code.statement(text.split(' '));
  }

  stop(message: string): void {
    this.#code.statement(['error stop', ...literal(printable(message))]);
  }

  heading(text: string): void {
    this.#code.blank();
    this.#code.comment(text, '!');
  }

  block(open: string, close: string, inside: () => void): void {
    this.#code.block(open.split(' '), close, inside);
  }

  either(condition: string, whereTrue: () => void, whereFalse: () => void): void {
    this.block(`if (${condition}) then`, 'end if', () => {
      whereTrue();
      this.#code.divider('else');
      whereFalse();
    });
  }

  /** Loops over a shape, from 0. An axis of extent 1 has no variable. */
  over(shape: readonly number[], inside: (indices: readonly (string | undefined)[]) => void): void {
    const [extent, ...rest] = shape;
    if (extent === undefined) inside([]);
    else if (extent === 1) this.over(rest, (indices) => inside([undefined, ...indices]));
    else if (extent > 0) {
      const index = this.scalar('ijklmn'[this.#depth] ?? `i${this.#depth + 1}`, 'integer');
      this.#depth++;
      this.block(`do ${index} = 0, ${extent - 1}`, 'end do', () =>
        this.over(rest, (indices) => inside([index, ...indices])),
      );
      this.#depth--;
    }
  }

  /** The locals so far. */
  get names(): string[] {
    return [...this.#locals.values()].flatMap((locals) => [...locals.keys()]);
  }

  /** Takes away the statements so far, for a procedure of their own. */
  takeCode(): FortranWriter {
    const code = this.#code;
    this.#code = new FortranWriter(2);
    return code;
  }

  declare(writer: FortranWriter, isWanted: (name: string) => boolean, attribute = ''): void {
    for (const [type, locals] of this.#locals) {
      const names = [...locals]
        .filter(([name]) => isWanted(name))
        .map(([name, length]) => (length > 0 ? `${name}(0:${length - 1})` : name));
      for (let first = 0; first < names.length; first += 64)
        writer.statement(list(`${type}${attribute} :: `, names.slice(first, first + 64)));
    }
  }

  write(writer: FortranWriter): void {
    this.declare(writer, () => true);
    writer.append(this.#code);
  }
}
