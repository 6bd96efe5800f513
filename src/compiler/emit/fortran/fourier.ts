import { fortranType } from '../../../fortran/types.js';
import { type ModuleScope, writePure } from './scope.js';

const LINES = `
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

/** Stockham's algorithm, with one pass for each prime factor or 4. Its arrays have real parts, and then imaginary ones. */
export function fourierKernel(scope: ModuleScope): string {
  return scope.name('fourier', (name) =>
    writePure(scope.functions, 'subroutine', name, ['n', 'roots', 'z', 'old'], () => {
      for (const line of LINES.split('\n').slice(1))
        scope.functions.statement(line.slice(2).replace('REAL', fortranType('float64')));
    }),
  );
}
