// rolldown's own command lists every chunk on standard output, where `npm pack` prints the name of its tarball.
import { build } from 'rolldown';
import config from '../rolldown.config.mjs';

// Its comments would name the folder of each module.
await build({ ...config, experimental: { attachDebugInfo: 'none' } });
