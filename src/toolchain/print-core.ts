// For the Python package in a checkout: builds the shared core, and prints its path.
import { join } from 'node:path';
import { failureText } from '../errors.js';
import { Library } from './library.js';
import { CORE_FILE, IS_LINUX } from './system.js';

try {
  const library = new Library();
  if (IS_LINUX) library.addDevices();
  process.stdout.write(join(library.folder, CORE_FILE));
} catch (error) {
  console.error(failureText(error));
  process.exitCode = 1;
}
