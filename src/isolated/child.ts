// The child process's entry point. It does one task, and answers over the IPC channel.
import { messageOf, RuntimeRefusal, TensorbridgeError, UsageError } from '../errors.js';
import { shim } from '../ffi/session.js';
import { TASKS } from './tasks.js';

export interface Order {
  readonly libraryFolder: string;
  readonly task: keyof typeof TASKS;
  readonly input: unknown;
}

type ErrorKind = 'usage' | 'refusal' | 'other';
export type Answer = { loaded: true } | { result: unknown } | { error: string; kind: ErrorKind };

function send(answer: Answer): Promise<void> {
  return new Promise((sent) => process.send?.(answer, () => sent()));
}

process.once('message', async ({ libraryFolder, task, input }: Order) => {
  try {
    shim(libraryFolder);
    await send({ result: await TASKS[task](input as never, () => send({ loaded: true })) });
  } catch (error) {
    const message = error instanceof TensorbridgeError ? error.message : `unexpected failure: ${messageOf(error)}`;
    const kind = error instanceof UsageError ? 'usage' : error instanceof RuntimeRefusal ? 'refusal' : 'other';
    await send({ error: message, kind });
  }
});
