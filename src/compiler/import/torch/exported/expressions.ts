/** Arithmetic on sizes as a .pt2 file writes it: SymPy's `Add(Symbol('s0'), Integer(1))`, and Python's `s0 + 1 > 2`. */
import { type Assumption, breachOf } from '../../../graph/assumptions.js';
import { LIMITS } from '../../../limits.js';
import { exactQuotient, range, repeated } from '../../../vocabulary/shapes.js';
import {
  add,
  ceilDivide,
  floorDivide,
  isFixed,
  max,
  min,
  multiply,
  type Size,
  sizeKey,
  subtract,
} from '../../../vocabulary/size.js';
import { byName } from '../aten/arguments.js';

/** `below` is positive. */
interface Ratio {
  readonly above: Size;
  readonly below: Size;
}

/** A truth is the assumptions that make it so. Text is a symbol's name, or the path to an input. */
type Meaning = Ratio | readonly Assumption[] | string;

/** The expression has a name or a function that we do not know. */
class Unknown extends Error {}

function unknown(): never {
  throw new Unknown();
}

const whole = (above: Size): Ratio => ({ above, below: 1 });
const ratioOf = (value: Meaning): Ratio => (typeof value === 'object' && 'above' in value ? value : unknown());
const truthOf = (value: Meaning): readonly Assumption[] => (Array.isArray(value) ? value : unknown());
const sizeIn = ({ above, below }: Ratio): Size => exactQuotient(above, below) ?? unknown();

const sum = (a: Ratio, b: Ratio): Ratio => ({
  above: add(multiply(a.above, b.below), multiply(b.above, a.below)),
  below: multiply(a.below, b.below),
});
const scaled = (a: Ratio, b: Ratio): Ratio => ({
  above: multiply(a.above, b.above),
  below: multiply(a.below, b.below),
});
const negative = (a: Ratio): Ratio => scaled(a, whole(-1));
const difference = (a: Ratio, b: Ratio): Ratio => sum(a, negative(b));
const floored = ({ above, below }: Ratio): Ratio => whole(floorDivide(above, below));
const ceiling = (a: Ratio): Ratio => whole(ceilDivide(a.above, a.below));

function divided(a: Ratio, { above, below }: Ratio): Ratio {
  const sign = isFixed(above) ? Math.sign(above) || unknown() : 1;
  return scaled(a, { above: multiply(below, sign), below: multiply(above, sign) });
}

const modulo = (a: Ratio, b: Ratio): Ratio => difference(a, scaled(b, floored(divided(a, b))));
const MOST_POWER = 8;

function raised(a: Ratio, b: Ratio): Ratio {
  const exponent = sizeIn(b);
  if (!isFixed(exponent) || Math.abs(exponent) > MOST_POWER) return unknown();
  return repeated(a, Math.abs(exponent)).reduce(exponent < 0 ? divided : scaled, whole(1));
}

function decimal(text: string): Ratio {
  const value = Number(text);
  const below = range(1, 1025).find((own) => Number.isInteger(own * value)) ?? unknown();
  return { above: value * below, below };
}

type Operation = (...operands: Meaning[]) => Meaning;

const onRatios =
  (operation: (...operands: Ratio[]) => Meaning): Operation =>
  (...operands) =>
    operands.length < Math.max(operation.length, 1) ? unknown() : operation(...operands.map(ratioOf));
const overAll = (operation: (a: Ratio, b: Ratio) => Ratio): Operation => onRatios((...all) => all.reduce(operation));
const extreme = (pick: typeof max): Operation => overAll((a, b) => whole(pick(sizeIn(a), sizeIn(b))));
const compared = (relation: Assumption['relation'], sign: number, margin: number): Operation =>
  onRatios((a, b) => {
    const [left, right] = [multiply(a.above, b.below), multiply(b.above, a.below)];
    return [
      sign > 0 ? { left, relation, right: add(right, margin) } : { left: right, relation, right: add(left, margin) },
    ];
  });

/** 0 exactly when all of them hold. */
const breachOfAll = (truth: Meaning): Size =>
  add(
    ...truthOf(truth)
      .map(breachOf)
      .map((breach) => max(breach, subtract(0, breach))),
  );

const OPERATIONS = byName<Operation>({
  '+ Add': overAll(sum),
  '-': overAll(difference),
  '* Mul': overAll(scaled),
  '/ IntTrueDiv FloatTrueDiv Rational': onRatios(divided),
  '// FloorDiv CleanDiv': onRatios((a, b) => floored(divided(a, b))),
  CeilDiv: onRatios((a, b) => ceiling(divided(a, b))),
  '% Mod PythonMod': onRatios(modulo),
  '** Pow PowByNatural FloatPow': onRatios(raised),
  'Max max sym_max': extreme(max),
  'Min min sym_min': extreme(min),
  'Integer ToFloat Identity sym_float float': onRatios((a) => a),
  Float: (text) => (typeof text === 'string' ? decimal(text) : unknown()),
  // Sizes are not negative, so to truncate is to round down.
  'floor FloorToInt trunc TruncToInt int sym_int': onRatios(floored),
  'ceil ceiling CeilToInt': onRatios(ceiling),
  '==': compared('equal', 1, 0),
  '!=': compared('differ from', 1, 0),
  '>=': compared('be at least', 1, 0),
  '>': compared('be at least', 1, 1),
  '<=': compared('be at least', -1, 0),
  '<': compared('be at least', -1, 1),
  and: (a, b) => [...truthOf(a), ...truthOf(b)],
  or: (a, b) => [{ left: min(breachOfAll(a), breachOfAll(b)), relation: 'equal', right: 0 }],
  not: (a) => [{ left: breachOfAll(a), relation: 'be at least', right: 1 }],
});

/** From the loosest to the tightest. */
const LEVELS = ['or', 'and', '== != >= > <= <', '+ -', '* / // %', '**'].map((level) => level.split(' '));
const TOKEN = /'[^']*'|"[^"]*"|\d+\.?\d*(?:e[+-]?\d+)?|\w+|\/\/|\*\*|[=!<>]=|\S/g;

/** The value of a symbol, or of one extent of the input at a path. */
export type Names = (name: string, axis?: number) => Size | undefined;

class Parser {
  readonly #tokens: string[];

  constructor(
    text: string,
    private readonly names: Names,
  ) {
    // SymPy's keywords only say what kind of number a symbol is.
    this.#tokens = [...(text.replace(/, \w+=\w+/g, '').match(TOKEN) ?? [])].reverse();
  }

  all(): Meaning {
    const value = this.#expression(0);
    return this.#tokens.length === 0 ? value : unknown();
  }

  #takes(token: string): boolean {
    return this.#tokens.at(-1) === token && this.#tokens.pop() !== undefined;
  }

  #next(): string {
    return this.#tokens.pop() ?? unknown();
  }

  #apply(name: string, operands: readonly Meaning[]): Meaning {
    const value = (OPERATIONS.get(name) ?? unknown())(...operands);
    const sizes = typeof value === 'object' && 'above' in value ? [value.above, value.below] : [];
    return sizes.some((size) => sizeKey(size).length > LIMITS.sizeText / 10) ? unknown() : value;
  }

  #expression(level: number): Meaning {
    if (level === LEVELS.length) return this.#operand();
    let value = this.#expression(level + 1);
    while (LEVELS[level].includes(this.#tokens.at(-1) ?? '')) {
      value = this.#apply(this.#next(), [value, this.#expression(level + 1)]);
    }
    return value;
  }

  #closedBy(end: string): Meaning[] {
    const items: Meaning[] = [];
    while (!this.#takes(end)) {
      items.push(this.#expression(0));
      this.#takes(',');
    }
    return items;
  }

  #operand(): Meaning {
    const token = this.#next();
    if (token === '(') return this.#closedBy(')')[0] ?? unknown();
    if (token === '-') return negative(ratioOf(this.#expression(LEVELS.length - 1)));
    if (token === 'not') return this.#apply(token, [this.#expression(2)]);
    if (/^\d/.test(token)) return decimal(token);
    if (/^['"]/.test(token)) return token.slice(1, -1);
    if (token === 'L') return this.#extentOfInput();
    if (this.#takes('.')) return this.#operand();
    if (!this.#takes('(')) return whole(this.names(token) ?? unknown());
    const operands = this.#closedBy(')');
    return token === 'Symbol' ? whole(this.names(`${operands[0]}`) ?? unknown()) : this.#apply(token, operands);
  }

  /** What follows the `L` of `L['parts'][0].size()[1]`. */
  #extentOfInput(): Ratio {
    const path: string[] = [];
    for (let token = this.#next(); token !== '('; token = this.#next()) {
      if (!'[].'.includes(token)) path.push(token.replace(/^['"]|['"]$/g, ''));
    }
    const [, , axis] = [')', '[', '', ']'].map((wanted) =>
      !wanted || this.#tokens.at(-1) === wanted ? this.#next() : unknown(),
    );
    return whole((path.pop() === 'size' ? this.names(path.join('_'), Number(axis)) : undefined) ?? unknown());
  }
}

function evaluated<Result>(text: string, names: Names, read: (value: Meaning) => Result): Result | undefined {
  try {
    return text.length > LIMITS.sizeText / 2 ? undefined : read(new Parser(text, names).all());
  } catch (error) {
    if (error instanceof Unknown) return undefined;
    throw error;
  }
}

/** Nothing if it cannot be read, or is no whole number. */
export function sizeMeant(text: string, names: Names): Size | undefined {
  return evaluated(text, names, (value) => sizeIn(ratioOf(value)));
}

/** Nothing if it cannot be read. */
export function conditionMeant(text: string, names: Names): readonly Assumption[] | undefined {
  return evaluated(text, names, truthOf);
}
