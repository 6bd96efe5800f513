import { defineConfig } from 'vitest/config';

// scripts/other-systems runs these, and `make test` does not.
export default defineConfig({
  test: { include: ['test/systems/*.check.ts'], testTimeout: 600_000, hookTimeout: 600_000 },
});
