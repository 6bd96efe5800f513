/** A failure that the user can act on. Its message names the cause and the remedy. */
export class TensorbridgeError extends Error {
  override readonly name: string = 'TensorbridgeError';
}

/** A wrong flag or argument; the command line exits with 2. */
export class UsageError extends TensorbridgeError {}

/** A runtime is missing, or cannot read a model's file. */
export class RuntimeRefusal extends TensorbridgeError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Puts `subject` before the message of any failure that the user can act on. */
export function naming<T>(subject: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof TensorbridgeError ? new TensorbridgeError(`${subject}: ${error.message}`) : error;
  }
}

/** How Node, C++ and Python say that an allocation failed. */
export const NO_MEMORY = /allocation failed|out of memory|cannot allocate memory|ENOMEM|bad_alloc|MemoryError/i;

export const OUT_OF_MEMORY =
  'out of memory. Run this where there is more (see `ulimit -v`, and the limit of a batch job), or on a smaller model ' +
  "or batch. Node's own limit is raised by NODE_OPTIONS=--max-old-space-size=MEGABYTES.";

/** What to tell the user. A reader may have taken a failed allocation for a fault of its file. */
export function failureText(error: unknown): string {
  const message = messageOf(error);
  const isOurs = error instanceof TensorbridgeError;
  if (isOurs ? /Array buffer allocation failed|ENOMEM/.test(message) : NO_MEMORY.test(message)) return OUT_OF_MEMORY;
  if (isOurs) return message;
  if (error instanceof Error && 'syscall' in error) return `the system refused: ${message}`;
  const place = error instanceof Error ? /[\w/-]+\.js:\d+/.exec(error.stack?.split('/dist/')[1] ?? '') : null;
  return `unexpected failure${place ? ` in ${place[0]}` : ''}: ${message}\nThe fault is tensorbridge's, not your model's. Please report it.`;
}
