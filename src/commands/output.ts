import { printable } from '../signature/text.js';

/** Results go to standard output. */
export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Everything else goes to standard error. Messages quote names from models, which must stay text. */
export function tell(message: string): void {
  process.stderr.write(`tensorbridge: ${message.split('\n').map(printable).join('\n')}\n`);
}

/** Rows with their columns lined up. */
export function table(rows: readonly (readonly string[])[], indent = ''): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = (rows[0] ?? []).map((_, column) => width(column));
  return rows
    .map((row) =>
      (indent + row.map((cell, i) => (i < row.length - 1 ? cell.padEnd(widths[i]) : cell)).join('  ')).trimEnd(),
    )
    .join('\n');
}
