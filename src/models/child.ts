// The entry point of the child process that runtime.ts starts.
import { shim } from '../ffi/session.js';
import { serve } from '../isolated/child.js';
import type { Order } from './runtime.js';
import { TASKS } from './tasks.js';

serve(({ libraryFolder, task, input }: Order, loaded) => {
  shim(libraryFolder);
  return TASKS[task](input as never, loaded);
});
