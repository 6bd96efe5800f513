/** All that a model can change lies in cells, so that a branch or an iteration of a loop can be tried and then undone. */

export type Changes = ReadonlyMap<Cell<unknown>, unknown>;

export class Heap {
  /** For each trial that is under way, what its changed cells held before. */
  readonly journals: Map<Cell<unknown>, unknown>[] = [];
  private readonly starts: number[] = [];
  private cells = 0;

  cell<Content>(content: Content): Cell<Content> {
    return new Cell(this, this.cells++, content);
  }

  /** The journal in which a change to the cell belongs. None does if the innermost trial made the cell. */
  journalFor(birth: number): Map<Cell<unknown>, unknown> | undefined {
    return birth < (this.starts.at(-1) ?? 0) ? this.journals.at(-1) : undefined;
  }

  /** Runs `action`, and then gives the cells that were there before it their contents back, even if it throws. */
  tryOut<Result>(action: () => Result): { result: Result; changes: Changes } {
    const journal = new Map<Cell<unknown>, unknown>();
    this.journals.push(journal);
    this.starts.push(this.cells);
    try {
      const result = action();
      const changed = [...journal].filter(([cell, before]) => cell.peek() !== before);
      return { result, changes: new Map(changed.map(([cell]) => [cell, cell.peek()])) };
    } finally {
      for (const [cell, before] of journal) cell.set(before);
      this.journals.pop();
      this.starts.pop();
    }
  }

  commit(changes: Changes): void {
    for (const [cell, content] of changes) cell.set(content);
  }
}

export class Cell<Content> {
  /** Its first content has been used. */
  firstWasRead = false;
  readonly first: Content;

  constructor(
    private readonly heap: Heap,
    private readonly birth: number,
    private content: Content,
  ) {
    this.first = content;
  }

  get(): Content {
    this.firstWasRead ||= this.content === this.first;
    return this.content;
  }

  /** A look that is not the model's own. */
  peek(): Content {
    return this.content;
  }

  set(content: Content): void {
    const journal = this.heap.journalFor(this.birth);
    if (journal && !journal.has(this)) journal.set(this, this.content);
    this.content = content;
  }
}
