BIN := .venv/bin
export PATH := $(CURDIR)/.tools/uv/bin:$(PATH)
export DO_NOT_TRACK := 1

.PHONY: demo ui test test-slow lint setup setup-test

demo: setup  ## Run the flagship job against the sandbox
	@$(BIN)/semio demo

ui: setup  ## Serve every ready-made flow in Prefect's UI, on the sandbox
	@exec $(BIN)/semio serve --sandbox

test: setup-test  ## The whole suite, in under ten minutes
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: setup-test  ## Long soaks, and tests that start outside servers
	$(BIN)/pytest -m slow

lint: setup-test  ## Style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@scripts/setup

setup-test:
	@scripts/setup test
