// Joins the command line's 400 modules into a few files, in place, which halves the time of a short command.
export default {
  input: { cli: 'dist/cli.js', 'models/child': 'dist/models/child.js' },
  platform: 'node',
  external: ['koffi'],
  // As deep as toolchain/places.js, which finds the package from its own path.
  output: { dir: 'dist', chunkFileNames: 'chunks/[name].js' },
};
