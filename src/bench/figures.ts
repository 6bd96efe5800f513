/** 0.142, 34.0, 6461: three figures, or the whole part if that is longer. */
export function threeFigures(value: number): string {
  return value >= 99.95 ? value.toFixed(0) : value.toPrecision(3);
}
