/** The functions of elimination.ts for a constant matrix, in place. Their expansions would take minutes to evaluate. */

/** Takes a multiple of some elements of `from` away from those of `to`. */
function subtract(to: Float64Array, from: Float64Array, share: number, first: number, end: number): void {
  for (let at = first; at < end; at++) to[at] -= share * from[at];
}

function rowsOf(x: Float64Array, order: number): Float64Array[] {
  return Array.from({ length: x.length / order }, (_, row) => x.subarray(row * order, (row + 1) * order));
}

export function substituteValues(
  order: number,
  b: Float64Array,
  t: Float64Array,
  isUpper: boolean,
  isUnit: boolean,
): Float64Array {
  const rows = rowsOf(t, order);
  for (const x of rowsOf(b, order)) {
    for (let done = 0; done < order; done++) {
      const at = isUpper ? done : order - 1 - done;
      if (!isUnit) x[at] /= rows[at][at];
      subtract(x, rows[at], x[at], isUpper ? at + 1 : 0, isUpper ? order : at);
    }
  }
  return b;
}

export function factorSymmetricValues(order: number, a: Float64Array): Float64Array {
  const rows = rowsOf(a, order);
  for (const [at, row] of rows.entries()) {
    const pivot = row.fill(0, 0, at)[at];
    if (!(pivot > 0)) continue;
    for (let below = at + 1; below < order; below++) subtract(rows[below], row, row[below] / pivot, below, order);
    for (let column = at; column < order; column++) row[column] /= Math.sqrt(pivot);
  }
  return a;
}

export function factorWithPivotsValues(order: number, x: Float64Array): Float64Array {
  const result = new Float64Array(x.length + 2 * order);
  result.set(x);
  result.set([...Array(order).keys()], x.length);
  const rows = rowsOf(result, order);
  for (const [at, row] of rows.slice(0, order).entries()) {
    const place = row.reduce(
      (best, value, own) => (own > at && Math.abs(value) > Math.abs(row[best]) ? own : best),
      at,
    );
    for (const own of rows) [own[at], own[place]] = [own[place], own[at]];
    rows[order + 1][at] = place - at;
    for (let column = at + 1; column < order; column++) row[column] /= row[at] || 1;
    for (const below of rows.slice(at + 1, order)) subtract(below, row, below[at], at + 1, order);
  }
  return result;
}
