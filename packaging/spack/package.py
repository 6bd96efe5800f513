# This recipe, for Spack 1, has not been run. The CMake build that it drives is tested.
# Copy it into one of your package repositories as packages/tensorbridge/package.py, and in a checkout run
#   spack dev-build tensorbridge@main
from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Tensorbridge(CMakePackage):
    """Call trained networks from Fortran on the simulation's own arrays. This is the library, which runs plans."""

    git = "file:///path/to/tensorbridge"  # for `spack install`, put your clone's address here
    root_cmakelists_dir = "c-shim"

    license("Apache-2.0")
    version("main", branch="main")

    variant("fortran", default=True, description="Build module tensorbridge")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.21:", type="build")

    def cmake_args(self) -> list[str]:
        runtimes = ["TENSORFLOW", "TORCH", "ONNXRUNTIME", "ARMNN"]
        return [
            self.define_from_variant("TENSORBRIDGE_FORTRAN", "fortran"),
            *(self.define(f"TENSORBRIDGE_{name}", False) for name in runtimes),
        ]
