# The Python package's three figures, which docs/python.md gives.
ROOT = ../..

.PHONY: run
run:
	@PYTHONPATH=$(ROOT)/python OMP_NUM_THREADS=1 $(ROOT)/.deps/python/bin/python measure.py
