/** Past 128 arrays, a procedure's dummies have assumed rank, so that the time to compile it grows only in proportion. */
import { describe, expect, test } from 'vitest';
import { port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { attempt, compiledPlan, QUIET_SUCCESS } from '../support/commands.js';
import { COMPILERS } from '../support/compilers.js';
import { buildFortran } from '../support/programs.js';

const names = Array.from({ length: 129 }, (_, at) => `x${at}`);
const call = (last) => `call net%predict(${'a, &\n'.repeat(names.length - 1)}${last}, y(1:3:2, :), stat, message)`;
const PROGRAM = `
use net_mod
implicit none
type(net_model) :: net
double precision :: a(2, 3) = 1, b(4, 3), y(3, 3) = -1
character(300) :: path, message
integer :: stat, i
b = reshape([(i, i = 1, 12)], shape(b))
call get_command_argument(1, path)
call net%load(path)
${call('b(4:1:-2, :)')}
if (stat /= 0 .or. any(y(1:3:2, :) /= 128 + b(4:1:-2, :)) .or. any(y(2, :) /= -1)) error stop 'wrong values'
${call('b(1, :)')}
if (stat == 0 .or. index(message, "'x128'") == 0) error stop message
${call('reshape(a, [2, 3, 1, 1, 1, 1, 1, 1])')}
if (stat == 0) error stop 'a rank of 8 was taken'
end
`;

describe.each(COMPILERS.filter(({ title }) => !title.includes('newest')))('with $title', ({ path }) => {
  test.skipIf(!path)('the last arguments take sections, and a wrong rank is refused by name', () => {
    const input = names.map((name) => port(name, ['n', 2]));
    const plan = compiledPlan(writeOnnx({ input, steps: [step('Sum', names, 'y')], output: ['y'] }));
    const program = buildFortran({
      modules: { net: [plan] },
      text: PROGRAM,
      compiler: path,
      options: ['-O0'],
      plansOnly: true,
    });
    expect(attempt(program, [plan])).toEqual(QUIET_SUCCESS);
  });
});
