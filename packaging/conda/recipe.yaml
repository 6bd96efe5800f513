context:
  version: ${{ load_from_file("../../package.json").version }}

package:
  name: tensorbridge
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux
  python:
    version_independent: true
    entry_points:
      - tensorbridge = tensorbridge.__main__:main
  script:
    env:
      CMAKE_C_COMPILER_LAUNCHER: ${{ env.get("CMAKE_C_COMPILER_LAUNCHER", default="") }}
      NODE_EXTRA_CA_CERTS: ${{ env.get("NODE_EXTRA_CA_CERTS", default="") }}
    content:
      - export XDG_CACHE_HOME="$SRC_DIR/build"
      - $PYTHON -m pip install . --no-deps --no-build-isolation --no-compile
      - rm "$SP_DIR"/tensorbridge-*.dist-info/direct_url.json
      # The library, module tensorbridge for this gfortran, and the files for CMake and pkg-config.
      - node "$SP_DIR/tensorbridge/_files/bin/tensorbridge.js" install --prefix "$PREFIX" --plans-only

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("fortran") }}
    - ${{ stdlib("c") }}
    - cmake >=3.21
    - make
    - nodejs >=20.12
  host:
    - python
    - pip
    - hatchling >=1.27
  run:
    - python >=3.10
    - numpy >=1.23
    - nodejs >=20.12

tests:
  - script:
      - tensorbridge --version
      - python -c "import tensorbridge"

about:
  summary: Call trained networks from Fortran on the simulation's own arrays, with no hidden copy
  license: Apache-2.0
  license_file: LICENSE
