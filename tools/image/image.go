package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// configOf reads the last stage, and refuses one that this program would not reproduce.
func configOf(dockerfile string) (config v1.Config, _ error) {
	text, err := os.ReadFile(dockerfile)
	if err != nil {
		return config, err
	}
	_, stage, found := strings.Cut(string(text), "FROM scratch\n")
	if !found {
		return config, fmt.Errorf("%s: no stage is FROM scratch", dockerfile)
	}
	for line := range strings.Lines(stage) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "", "#", "COPY":
		case "USER":
			config.User = rest
		case "ENTRYPOINT":
			err = json.Unmarshal([]byte(rest), &config.Entrypoint)
		default:
			err = errors.New("only COPY, USER and ENTRYPOINT are known")
		}
		if err != nil {
			return config, fmt.Errorf("%s: %q: %w", dockerfile, line, err)
		}
	}
	return config, nil
}

func imageOf(folder, arch string, config v1.Config) (v1.Image, error) {
	compressed, err := archive(folder)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(compressed)), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// archive gives the folder's programs to root, with no date.
func archive(folder string) ([]byte, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // the level is valid
	files := tar.NewWriter(zipper)
	for _, entry := range entries {
		program, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err == nil {
			err = files.WriteHeader(&tar.Header{Name: entry.Name(), Mode: 0o755, Size: int64(len(program))})
		}
		if err == nil {
			_, err = files.Write(program)
		}
		if err != nil {
			return nil, err
		}
	}
	err = errors.Join(files.Close(), zipper.Close())
	return compressed.Bytes(), err
}
