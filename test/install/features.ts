// What features.f90 is built from, and what it prints.
import { join } from 'node:path';

export const FEATURES = {
  source: join(import.meta.dirname, 'features.f90'),
  planFlags: '--derivatives --trainable --train weight*',
  modules: { fields: '--grid 2 --split x=a,b --guards --derivatives --trainable', inline: '--standalone' },
  printed: '11 0 22 0 121 7\n',
};
