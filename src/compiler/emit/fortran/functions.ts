/** The engine's functions that Fortran lacks. None overflows on the way to a finite result, so traps may be on. */

import { fortranType } from '../../../fortran/types.js';
import { arityOf, type PrimitiveName } from '../../vocabulary/scalar-operators.js';
import { type Arithmetic, isFloat } from '../../vocabulary/types.js';
import { type ModuleScope, writePure } from './scope.js';

/** A sign, an intrinsic, or a function's lines. In those, `@` is the kind, the arguments are `x` and `y`, and the result is `z`. */
type Spelling = string | readonly string[];

/** The other two are choices, which expressions.ts writes. */
export type Spelled = Exclude<PrimitiveName, 'select' | 'scale'>;

const TAIL = 'z = exp(-abs(x))';

// biome-ignore format: the short ones read best in rows
const SPELLINGS: Readonly<Record<Spelled, Spelling>> = {
  negate: '-', add: '+', subtract: '-', multiply: '*', divide: '/', equal: '==', less: '<', lessOrEqual: '<=',
  abs: 'abs', sqrt: 'sqrt', exp: 'exp', log: 'log', log10: 'log10', tanh: 'tanh', erf: 'erf', erfc: 'erfc', sin: 'sin',
  cos: 'cos', atan2: 'atan2', hypot: 'hypot', fmod: 'mod', bitAnd: 'iand', bitOr: 'ior', bitXor: 'ieor',
  relu: ['z = merge(0.0@, x, x < 0)'],
  sign: ['z = merge(1.0@, merge(-1.0@, x, x < 0), x > 0)'],
  min: ['z = merge(x, y, x < y .or. x /= x)'],
  max: ['z = merge(x, y, x > y .or. x /= x)'],
  floor: ['z = aint(x)', 'if (z > x) z = z - 1'],
  ceil: ['z = aint(x)', 'if (z < x) z = z + 1'],
  round: ['z = anint(x)', 'if (abs(x) < 1e16@) z = merge(2 * anint(x / 2), z, abs(z - x) == 0.5@)'],
  expm1: ['z = tanh(max(min(x, 1.0@), -1.0@) / 2)', 'z = merge(2 * z / (1 - z), exp(x) - 1, abs(x) < 1)'],
  log1p: ['z = max(min(x, 0.5@), -0.5@)', 'z = merge(2 * atanh(z / (2 + z)), log(1 + x), abs(x) < 0.5@)'],
  log2: ['z = anint(log(x) / log(2.0@))', 'if (abs(z) < 2000) z = z + log(scale(x, -int(z))) / log(2.0@)'],
  sigmoid: [TAIL, 'z = merge(z, 1.0@, x < 0) / (1 + z)'],
  sigmoidSlope: [TAIL, 'z = z / (1 + z)**2'],
  tanhSlope: [TAIL, 'z = (2 * z / (1 + z * z))**2'],
  softplus: [TAIL, 'z = merge(0.0@, x, x < 0) + 2 * atanh(z / (2 + z))'],
  silu: [TAIL, 'z = x * (merge(z, 1.0@, x < 0) / (1 + z))'],
  gelu: ['z = x / 2 * erfc(-x * sqrt(0.5@))'],
  power: ['z = merge(abs(x), x, y == aint(y))**y', 'if (x < 0 .and. abs(y) < 1e16@) z = merge(-z, z, abs(mod(y, 2.0@)) == 1)'],
  shiftLeft: ['z = shiftl(x, merge(y, 64@, y >= 0 .and. y < 64))'],
  shiftRight: ['z = shifta(x, merge(y, 63@, y >= 0 .and. y < 64))'],
};

/** Where integers differ from reals. */
const ON_INTEGERS: Readonly<Partial<Record<Spelled, Spelling>>> = {
  min: 'min',
  max: 'max',
  relu: ['z = max(x, 0@)'],
  sign: ['z = max(min(x, 1@), -1@)'],
  divide: ["if (y == 0) error stop 'The model divided an integer by 0. Check its integer inputs.'", 'z = x / y'],
};

function declared(
  scope: ModuleScope,
  wanted: string,
  types: readonly [Arithmetic, Arithmetic],
  arity: number,
  lines: readonly string[],
): string {
  return scope.name(`${wanted}_${scope.kind(types[0])}`, (name) => {
    const [dummies, { functions }] = [['x', 'y'].slice(0, arity), scope];
    const body = (): void => {
      functions.statement(`${fortranType(types[0])}, intent(in) :: ${dummies.join(', ')}`);
      functions.statement(`${fortranType(types[1])} :: z`);
      for (const line of lines) functions.statement(line.replaceAll('@', `_${scope.kind(types[0])}`));
    };
    writePure(functions, 'function', name, dummies, body, 'z');
  });
}

/** An operator's sign, or the name of the function that computes it. */
export function spellingOf(scope: ModuleScope, operator: Spelled, type: Arithmetic): string {
  const own = (!isFloat(type) && ON_INTEGERS[operator]) || SPELLINGS[operator];
  return typeof own === 'string' ? own : declared(scope, operator, [type, type], arityOf(operator), own);
}

/** As on the engine, NaN and what is out of range give the lowest integer. */
export function truncation(scope: ModuleScope, from: Arithmetic, bits: 32 | 64): string {
  const lines = [
    `z = ${scope.number(-(2 ** (bits - 1)), 'int64')}`,
    `if (abs(x) < 2.0@**${bits - 1}) z = int(x, c_int64_t)`,
  ];
  return declared(scope, `whole${bits}`, [from, 'int64'], 1, lines);
}

/** `sums = sums + matmul(w, x)`. A local array of a literal width can stay in registers. */
export function productKernel(scope: ModuleScope, type: Arithmetic, width: number): string {
  return scope.name(`add_product_${width}_${scope.kind(type)}`, (name) => {
    const { functions } = scope;
    writePure(functions, 'subroutine', name, ['depth', 'w', 'x', 'sums'], () => {
      functions.statement('integer, intent(in) :: depth');
      functions.statement(`${fortranType(type)}, intent(in) :: w(${width}, depth), x(depth)`);
      functions.statement(`${fortranType(type)}, intent(inout) :: sums(${width})`);
      functions.statement(`${fortranType(type)} :: held(${width})`);
      functions.statement('integer :: k');
      functions.statement('held = sums');
      functions.block('do k = 1, depth', 'end do', () => functions.statement('held = held + w(:, k) * x(k)'));
      functions.statement('sums = held');
    });
  });
}
