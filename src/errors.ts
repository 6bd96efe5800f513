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

export function failureText(error: unknown): string {
  return error instanceof TensorbridgeError ? error.message : `unexpected failure: ${messageOf(error)}`;
}
