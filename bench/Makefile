# `make bench` in the folder above installs what this needs. For one row, and for the other flags:
#   make bench ARGS='--nets column --batches 1 --launches 1'
#   make bench ARGS=--help
.PHONY: bench

bench:
	@cd .. && node_modules/.bin/tsc -p bench && node build/bench-driver/main.js $(ARGS)
