package files

import (
	"bufio"
	"bytes"
	"errors"
)

// kubectl cluster-info dump prints a list of nodes first, and each container's log between two such lines.
var logStart, logEnd = []byte("==== START logs for container "), []byte("==== END logs for container ")

func mayHoldLogs(start []byte) bool {
	const head = 200
	isList := bytes.Contains(start[:min(len(start), head)], []byte("NodeList")) || bytes.HasPrefix(start, []byte("apiVersion: v1\nitems:"))
	return isList || bytes.Contains(start, logStart) && bytes.Contains(start, []byte("PodList"))
}

// withoutLogs leaves an empty line for each line of a log, so that the others keep their numbers.
type withoutLogs struct {
	source *bufio.Reader
	inLog  bool
	ready  []byte
	err    error
}

func (w *withoutLogs) Read(p []byte) (n int, _ error) {
	for n < len(p) && (len(w.ready) > 0 || w.err == nil) {
		if len(w.ready) == 0 {
			w.nextLine()
		}
		copied := copy(p[n:], w.ready)
		n += copied
		w.ready = w.ready[copied:]
	}
	if n > 0 {
		return n, nil
	}
	return 0, w.err
}

func (w *withoutLogs) nextLine() {
	line, err := w.source.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		w.err = err
	}
	w.ready = line
	w.inLog = w.inLog || bytes.HasPrefix(line, logStart)
	if w.inLog || bytes.HasPrefix(line, []byte("Cluster info dumped to ")) {
		// A log's last line may have no end.
		w.inLog = w.inLog && !bytes.Contains(line, logEnd)
		w.ready = line[len(bytes.TrimSuffix(line, []byte("\n"))):]
	}
}
