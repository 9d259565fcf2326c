package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// ErrCutShort is the cause of the Error for JSON that ends in the middle of a value.
var ErrCutShort = errors.New("the file is cut short")

// EachJSON reads JSON values one after another, with no limit on their number.
// An array, at the top or under one of listKeys, is read an element at a time.
func EachJSON(file string, r io.Reader, listKeys []string, visit func(Document) error) error {
	w := &window{source: r, line: 1}
	s := &jsonStream{file: file, window: w, decoder: json.NewDecoder(w), listKeys: listKeys, visit: visit}
	for {
		token, err := s.decoder.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return s.fault(err)
		case token == json.Delim('['):
			err = s.elements("")
		case token == json.Delim('{'):
			err = s.object()
		default:
			err = s.fault(errors.New("want an object or an array"))
		}
		if err != nil {
			return err
		}
	}
}

type jsonStream struct {
	file     string
	window   *window
	decoder  *json.Decoder
	listKeys []string
	visit    func(Document) error
}

// object reads the rest of an object whose opening brace has been read.
func (s *jsonStream) object() error {
	s.window.cut(s.decoder.InputOffset() - 1)
	var kind string
	listed := false
	for s.decoder.More() {
		key, err := s.decoder.Token()
		if err != nil {
			return s.fault(err)
		}
		if name, _ := key.(string); slices.Contains(s.listKeys, name) && (kind == "" || strings.HasSuffix(kind, "List")) {
			listed, err = s.list(kind)
			if err != nil {
				return err
			}
			continue
		}
		var value json.RawMessage
		if err := s.decoder.Decode(&value); err != nil {
			return s.fault(err)
		}
		if key == "kind" {
			_ = json.Unmarshal(value, &kind) // whoever reads the object reports a kind that is no string
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return s.fault(err)
	}
	line := s.window.line
	if text := s.window.cut(s.decoder.InputOffset()); !listed {
		return s.emit(bytes.Clone(text), line, "")
	}
	return nil
}

func (s *jsonStream) list(kind string) (listed bool, _ error) {
	token, err := s.decoder.Token()
	switch {
	case err != nil:
		return false, s.fault(err)
	case token == json.Delim('{'):
		return false, s.fault(errors.New("want an array"))
	case token == json.Delim('['):
		return true, s.elements(kind)
	default:
		return token == nil, nil
	}
}

// elements reads the rest of an array whose opening bracket has been read.
func (s *jsonStream) elements(listKind string) error {
	for s.decoder.More() {
		var element json.RawMessage
		if err := s.decoder.Decode(&element); err != nil {
			return s.fault(err)
		}
		s.window.cut(s.decoder.InputOffset() - int64(len(element)))
		if err := s.emit(element, s.window.line, listKind); err != nil {
			return err
		}
		s.window.cut(s.decoder.InputOffset())
	}
	_, err := s.decoder.Token()
	return s.fault(err)
}

func (s *jsonStream) emit(text []byte, line int, listKind string) error {
	doc := Document{file: s.file, line: line, JSON: text, ListKind: listKind}
	if text[0] != '{' {
		return doc.Position().Errorf("%w", errNotAnObject)
	}
	if err := CheckNesting(text); err != nil {
		return doc.Position().Errorf("%w", err)
	}
	return s.visit(doc)
}

func (s *jsonStream) fault(err error) error {
	if err == nil {
		return nil
	}
	s.window.cut(s.decoder.InputOffset())
	at := Position{s.file, s.window.line}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return at.Errorf("%w", ErrCutShort)
	}
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		// The decoder counts from the start of the value that it was reading.
		rest := bytes.TrimLeft(s.window.kept, ":, \t\r\n")
		if errors.As(json.Unmarshal(rest, new(json.RawMessage)), &syntax) {
			at.Line += bytes.Count(s.window.kept[:len(s.window.kept)-len(rest)+int(syntax.Offset)], []byte("\n"))
		}
		return at.Errorf("not valid JSON: %w", err)
	}
	return at.Errorf("%w", err)
}

// CheckNesting refuses JSON that is nested deeper than MaxNesting.
func CheckNesting(text []byte) error {
	depth := 0
	quoted := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			if depth > MaxNesting {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// window passes input to a decoder. It keeps the bytes that the caller has not yet cut off, and counts lines.
type window struct {
	source io.Reader
	kept   []byte
	start  int64 // of kept, in the file
	line   int   // of that start
}

func (w *window) Read(p []byte) (int, error) {
	if len(w.kept) > MaxFileSize {
		return 0, fmt.Errorf("one value is %w", errTooLarge)
	}
	n, err := w.source.Read(p)
	w.kept = append(w.kept, p[:n]...)
	return n, err
}

func (w *window) cut(offset int64) []byte {
	text := w.kept[:offset-w.start]
	w.kept = w.kept[len(text):]
	w.start = offset
	w.line += bytes.Count(text, []byte("\n"))
	return text
}
