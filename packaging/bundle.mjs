// Joins the command line's 400 modules into a few files, in place, which halves the time of a short command.
// rolldown's own command would list every chunk on standard output, where `npm pack` prints the name of its tarball.
import { build } from 'rolldown';

await build({
  input: { cli: 'dist/cli.js', 'models/child': 'dist/models/child.js' },
  platform: 'node',
  external: ['koffi'],
  // As deep as toolchain/places.js, which finds the package from its own path.
  output: { dir: 'dist', chunkFileNames: 'chunks/[name].js' },
  // Its comments would name the folder of each module.
  experimental: { attachDebugInfo: 'none' },
});
