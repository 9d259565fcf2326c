package simulator

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator/scenarios"
	"github.com/preadmit/preadmit/simulator/trace"
	"github.com/preadmit/preadmit/simulator/trace/audit"
)

// Sources says what to replay.
type Sources struct {
	// Names are files, folders, built-in scenarios, or - for Stdin. Together
	// they make one trace. Each file is YAML, JSON or an audit log, plain or gzip.
	Names []string
	// SchedulerConfigs are KubeSchedulerConfiguration files.
	SchedulerConfigs []string
	Stdin            io.Reader
}

// Load reads sources into one trace. A fault in them is a *trace.Error.
func Load(sources Sources) (*trace.Trace, error) {
	l := &loader{trace: &trace.Trace{}, stdin: sources.Stdin}
	for _, name := range sources.Names {
		if err := l.addSource(name); err != nil {
			return nil, err
		}
	}
	if !l.logs.Empty() {
		if err := l.logs.AddTo(l.trace); err != nil {
			return nil, err
		}
	}
	for _, name := range sources.SchedulerConfigs {
		if err := readFile(name, l.trace.ReadConfig); err != nil {
			return nil, err
		}
	}
	for object := range l.trace.AllObjects() {
		if _, ok := object.(*v1.Node); ok {
			return l.trace, nil
		}
	}
	return nil, trace.Position{File: strings.Join(sources.Names, ", ")}.Errorf("there is no Node to replay on; add a file with the cluster's nodes")
}

type loader struct {
	trace *trace.Trace
	logs  audit.Importer
	stdin io.Reader
}

func (l *loader) addSource(name string) error {
	if name == "-" && l.stdin != nil {
		return readText("stdin", l.stdin, l.add)
	}
	info, err := os.Stat(name)
	// A file wins over a scenario of its name. A folder does not: ./rollout says that.
	if scenario, ok := scenarios.Get(name); ok && (err != nil || info.IsDir()) {
		return l.trace.Read(name, strings.NewReader(scenario))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return trace.Position{File: name}.Errorf("no such file, folder or built-in scenario; those are %s", strings.Join(scenarios.Names(), ", "))
	case err == nil && info.IsDir():
		return l.addFolder(name)
	default:
		return readFile(name, l.add)
	}
}

func (l *loader) addFolder(root string) error {
	extensions := []string{".yaml", ".yml", ".json", ".jsonl", ".log"}
	found := false
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != root && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fileError(path, err)
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case hidden || entry.IsDir():
			return nil
		case !slices.Contains(extensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))):
			l.trace.Notes = append(l.trace.Notes, path+": skipped, because of its extension")
			return nil
		}
		found = true
		return readFile(path, l.add)
	})
	if err == nil && !found {
		return trace.Position{File: root}.Errorf("the folder has no file ending in %s, or in one of them and .gz", strings.Join(extensions, ", "))
	}
	return err
}

func (l *loader) add(name string, r io.Reader) error {
	buffered := bufio.NewReaderSize(r, audit.RecognitionSize)
	start, err := buffered.Peek(buffered.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return fileError(name, err)
	}
	if audit.Recognises(start) {
		return l.logs.Read(name, buffered)
	}
	return l.trace.Read(name, buffered)
}

func readFile(name string, read func(string, io.Reader) error) error {
	file, err := os.Open(name)
	if err != nil {
		return fileError(name, err)
	}
	defer func() { _ = file.Close() }() // it is only read
	return readText(name, file, read)
}

// readText undoes gzip, and honours a byte-order mark.
func readText(name string, r io.Reader, read func(string, io.Reader) error) error {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fileError(name, err)
		}
		r = unzipped
	}
	return read(name, transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
}

func fileError(name string, err error) error {
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err // its text repeats the name
	}
	return trace.Position{File: name}.Errorf("%w", err)
}
