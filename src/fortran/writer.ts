import { TensorbridgeError } from '../errors.js';

const COLUMNS = 132;
const MOST_CONTINUATIONS = 255;
const INDENT = '  ';

/** A character expression for any text, as words between which a line may break. */
export function literal(text: string): string[] {
  // A backslash is an escape to some compilers, and the preprocessor acts on a slash and a star.
  const runs = Buffer.from(text)
    .toString('latin1')
    .matchAll(/([ -&()+-[\]-~]{1,90})|./gs);
  const parts = text
    ? [...runs].map(([byte, plain]) => (plain ? `'${plain}'` : `char(${byte.charCodeAt(0)})`))
    : ["''"];
  return parts.map((part, i) => (i < parts.length - 1 ? `${part} //` : part));
}

/** Items with commas between, as words, inside `open` and `close`. An item may be several words. */
export function list(open: string, items: readonly (string | readonly string[])[], close = ''): string[] {
  const words = items.flatMap((item, i) => {
    const parts = [item].flat();
    return i < items.length - 1 ? parts.with(-1, `${parts.at(-1)},`) : parts;
  });
  if (words.length === 0) return [open + close];
  words[0] = open + words[0];
  return words.with(-1, words.at(-1) + close);
}

/** Text from a model, made harmless in a comment. */
function commentText(text: string): string {
  return text.replace(/[^ -[\]-~]/gu, '?').replace(/\/\*/g, '/?');
}

/** Owns indentation, continuation lines and the column limit. */
export class FortranWriter {
  readonly #lines: string[] = [];
  #depth: number;

  constructor(depth = 0) {
    this.#depth = depth;
  }

  get #margin(): string {
    return INDENT.repeat(this.#depth);
  }

  blank(): void {
    this.#lines.push('');
  }

  /** A statement, continued between its words where it is too long. */
  statement(words: string | readonly string[]): void {
    const [first, ...rest] = [words].flat();
    const lines = [this.#margin + first];
    for (const word of rest) {
      const joined = `${lines.at(-1)} ${word}`;
      if (joined.length <= COLUMNS - ' &'.length) lines[lines.length - 1] = joined;
      else lines.push(this.#margin + INDENT + word);
    }
    if (lines.length > MOST_CONTINUATIONS + 1) {
      throw new TensorbridgeError(
        `the model's names need more than Fortran's ${MOST_CONTINUATIONS} continuation lines. ` +
          'Pick outputs with --output, or export it with fewer tensors or shorter names.',
      );
    }
    this.#lines.push(...lines.map((line, i) => (i < lines.length - 1 ? `${line} &` : line)));
  }

  /** A documentation comment, folded where it is too long. */
  comment(text: string, mark = '!>'): void {
    const room = COLUMNS - this.#margin.length - '!> '.length;
    const lines = commentText(text).match(new RegExp(`.{1,${room}}(?= |$)|.{1,${room}}`, 'g')) ?? [''];
    for (const line of lines) this.#lines.push(`${this.#margin}${mark} ${line}`.trimEnd());
  }

  /** A compiler directive for these items. It is repeated where it is too long, as compilers continue one differently. */
  directive(words: string, items: readonly string[]): void {
    const start = `${this.#margin}!dir$ ${words} `;
    const lines = items.join(', ').match(new RegExp(`[^, ].{0,${COLUMNS - start.length - 1}}(?=,|$)`, 'g')) ?? [];
    for (const line of lines) this.#lines.push(start + line);
  }

  /** Lines that are already laid out. */
  verbatim(text: string): void {
    for (const line of text.split('\n')) this.#lines.push(line && this.#margin + line);
  }

  /** Statements with a remark beside each, lined up; a remark that does not fit goes above. */
  annotated(rows: readonly (readonly [statement: readonly string[], remark: string])[]): void {
    const width = Math.max(...rows.map(([words]) => words.join(' ').length));
    for (const [words, remark] of rows) {
      const line = `${this.#margin}${words.join(' ').padEnd(width)}  !< ${commentText(remark)}`;
      if (line.length <= COLUMNS) {
        this.#lines.push(line);
      } else {
        this.comment(remark);
        this.statement(words);
      }
    }
  }

  block(open: string | readonly string[], close: string, body: () => void): void {
    this.statement(open);
    this.#depth += 1;
    body();
    this.#depth -= 1;
    this.statement(close);
  }

  /** Some compilers keep a procedure's arrays in static memory, which threads would share, unless it is recursive. */
  subroutine(name: string, dummies: readonly string[], body: () => void): void {
    this.block(['recursive subroutine', ...list(`${name}(`, dummies, ')')], `end subroutine ${name}`, body);
  }

  /** Stands level with the block that it divides, as `contains` and `else` do. */
  divider(word: string): void {
    this.#lines.push(INDENT.repeat(this.#depth - 1) + word);
  }

  /** Lines that were written ahead, with their own indentation. */
  append(other: FortranWriter): void {
    for (const line of other.#lines) this.#lines.push(line);
  }

  toString(): string {
    return `${this.#lines.join('\n')}\n`;
  }
}
