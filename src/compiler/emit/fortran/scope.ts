import { MAX_NAME_LENGTH } from '../../../fortran/arguments.js';
import { fortranType } from '../../../fortran/types.js';
import { FortranWriter, list } from '../../../fortran/writer.js';
import { type Arithmetic, arithmeticOf, isFloat, type PlanDType, toInt64 } from '../../vocabulary/types.js';

const KIND_NAMES: Readonly<Record<Arithmetic, string>> = { float32: 'sp', float64: 'dp', int64: 'long' };
const LOWEST_INT64 = -(2n ** 63n);

/** The fewest digits that give the same number back. */
function digitsOf(value: number, dtype: PlanDType): string {
  const candidates = dtype === 'float32' ? [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits))) : [];
  const text = `${candidates.find((own) => Math.fround(own) === value) ?? value}`.replace('e+', 'e');
  return `${Object.is(value, -0) ? '-' : ''}${text}${/[.e]/.test(text) ? '' : '.0'}`;
}

/** What a module declares for its procedures. Each is declared on first use, under a name that no argument has. */
export class ModuleScope {
  /** Kinds, and numbers that have no literal. */
  readonly parameters: string[] = [];
  readonly functions = new FortranWriter(1);
  readonly #used: Set<string>;
  readonly #declared = new Map<string, string>();

  constructor(taken: readonly string[]) {
    this.#used = new Set(taken.map((name) => name.toLowerCase()));
  }

  /** The name for `wanted`. `declare` is called with it the first time. */
  name(wanted: string, declare?: (name: string) => void): string {
    if (!this.#declared.has(wanted)) {
      let name = wanted.slice(0, MAX_NAME_LENGTH);
      for (let count = 2; this.#used.has(name.toLowerCase()); count++)
        name = `${wanted.slice(0, MAX_NAME_LENGTH - 6)}_${count}`;
      this.#used.add(name.toLowerCase());
      this.#declared.set(wanted, name);
      declare?.(name);
    }
    return this.#declared.get(wanted) as string;
  }

  kind(arithmetic: Arithmetic): string {
    const declare = (name: string): unknown =>
      this.parameters.push(`integer, parameter :: ${name} = ${kindOf(arithmetic)}`);
    return this.name(KIND_NAMES[arithmetic], declare);
  }

  /** A literal or a named constant, as a data statement takes it. */
  number(value: number | bigint, dtype: PlanDType): string {
    if (dtype === 'bool') return value ? '.true.' : '.false.';
    const kind = this.kind(arithmeticOf(dtype));
    const named = (wanted: string, expression: string): string =>
      this.name(wanted, (name) =>
        this.parameters.push(`${fortranType(arithmeticOf(dtype))}, parameter :: ${name} = ${expression}`),
      );
    if (!isFloat(dtype))
      return toInt64(value) === LOWEST_INT64 ? named('lowest', `ibset(0_${kind}, 63)`) : `${toInt64(value)}_${kind}`;
    const real = dtype === 'float32' ? Math.fround(Number(value)) : Number(value);
    if (Number.isFinite(real)) return `${digitsOf(real, dtype)}_${kind}`;
    const bits =
      dtype === 'float32'
        ? `${new Int32Array(Float32Array.of(real).buffer)[0]}_c_int32_t`
        : `${new BigInt64Array(Float64Array.of(real).buffer)[0]}_c_int64_t`;
    return named(
      `${Number.isNaN(real) ? 'nan' : real > 0 ? 'infinity' : 'minus_infinity'}_${kind}`,
      `transfer(${bits}, 1.0_${kind})`,
    );
  }
}

export function kindOf(dtype: PlanDType): string {
  return fortranType(dtype).replace(/^\w+\(|\)$/g, '');
}

/** Being recursive keeps its arrays on the stack. The directives let OpenACC and OpenMP kernels call it. */
export function writePure(
  writer: FortranWriter,
  kind: 'subroutine' | 'function',
  name: string,
  dummies: readonly string[],
  body: () => void,
  result = '',
  isForDevices = true,
): void {
  writer.blank();
  writer.block(
    [`pure recursive ${kind}`, ...list(`${name}(`, dummies, `)${result && ` result(${result})`}`)],
    `end ${kind} ${name}`,
    () => {
      if (isForDevices) for (const line of ['!$acc routine seq', '!$omp declare target']) writer.statement(line);
      body();
    },
  );
}
