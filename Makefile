GO ?= go

.PHONY: build demo test bench vet lint clean

## build: write the programs to bin/
build:
	$(GO) build -o bin/ ./cmd/...

## demo: replay the reconstructed rollout with and without the plugin
demo:
	$(GO) build -o bin/ ./cmd/preadmit
	@bin/preadmit replay

## test: run every test; set PREADMIT_RECORDINGS to include those on recorded audit logs
test:
	$(GO) test -vet=off -timeout 40m ./...

## bench: measure the figures in docs/results.md
bench:
	$(GO) test -vet=off -run '^$$' -bench 'Filter|Demo' -benchmem -p 1 ./pkg/plugin ./simulator
	$(GO) test -vet=off -run '^$$' -bench Cycle -benchtime 5000x -count 5 ./pkg/plugin

vet:
	$(GO) vet ./...

lint:
	$(GO) tool -modfile=tools/lint/go.mod golangci-lint run

clean:
	rm -rf bin
