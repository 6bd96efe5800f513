#!/usr/bin/env node
import { existsSync } from 'node:fs';

const cli = new URL('../dist/cli.js', import.meta.url);
if (existsSync(cli)) {
  await import(cli.href);
} else {
  console.error(
    "tensorbridge: this copy has not been built. In a checkout, run 'make'. npm builds a git URL with a script, so " +
      "install that again without --ignore-scripts, or install the tarball from 'npm pack', which needs no script.",
  );
  process.exitCode = 1;
}
