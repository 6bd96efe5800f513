// A child process's side: it does one task, and answers over the IPC channel.
import { failureText, RuntimeRefusal, UsageError } from '../errors.js';

type ErrorKind = 'usage' | 'refusal' | 'other';
export type Answer = { loaded: true } | { result: unknown } | { error: string; kind: ErrorKind };

function send(answer: Answer): Promise<void> {
  return new Promise((sent) => process.send?.(answer, () => sent()));
}

/** The limits on a load hold until `work` calls `loaded`. */
export function serve<Order>(work: (order: Order, loaded: () => Promise<void>) => unknown): void {
  process.once('message', async (order: Order) => {
    try {
      await send({ result: await work(order, () => send({ loaded: true })) });
    } catch (error) {
      const kind = error instanceof UsageError ? 'usage' : error instanceof RuntimeRefusal ? 'refusal' : 'other';
      await send({ error: failureText(error), kind });
    }
  });
}
