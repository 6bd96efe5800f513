# PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make
FC = gfortran
MODEL = ../../examples-fortran/models/lorenz96

# With no prefix, use `tensorbridge flags --cflags` and `tensorbridge flags --libs` in place of pkg-config.
FFLAGS += $(shell pkg-config --cflags tensorbridge)
LDLIBS += $(shell pkg-config --libs tensorbridge)

simulation: closure_mod.f90 ../fpm/app/simulation.f90
	"$(FC)" $(FFLAGS) $^ -o $@ $(LDLIBS)

# Commit this file, and machines that only build need no Node.
closure_mod.f90:
	tensorbridge generate "$(MODEL)" --name closure --out .
