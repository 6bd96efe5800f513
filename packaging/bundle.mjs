// rolldown's own command lists every chunk on standard output, where `npm pack` prints the name of its tarball.
import { build } from 'rolldown';
import config from '../rolldown.config.mjs';

await build(config);
