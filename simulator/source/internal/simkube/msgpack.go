package simkube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/preadmit/preadmit/internal/document"
)

// transcode writes the next MessagePack value as JSON, which Kubernetes' types
// decode. The library's own decoding has no limit on depth, and cannot hold
// SimKube's keys that are arrays; here such a key becomes a string of its JSON.
func transcode(decoder *msgpack.Decoder, out *bytes.Buffer, depth int) error {
	if depth > document.MaxNesting {
		return fmt.Errorf("nested deeper than the limit of %d", document.MaxNesting)
	}
	code, err := decoder.PeekCode()
	switch {
	case err != nil:
		return err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return sequence(out, "[]", decoder.DecodeArrayLen, func() error { return transcode(decoder, out, depth+1) })
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return sequence(out, "{}", decoder.DecodeMapLen, func() error { return member(decoder, out, depth+1) })
	case msgpcode.IsExt(code) || msgpcode.IsBin(code):
		return errors.New("it holds binary data")
	}
	scalar, err := decoder.DecodeInterface()
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(scalar)
}

func sequence(out *bytes.Buffer, brackets string, length func() (int, error), element func() error) error {
	n, err := length()
	out.WriteByte(brackets[0])
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			out.WriteByte(',')
		}
		err = element()
	}
	out.WriteByte(brackets[1])
	return err
}

func member(decoder *msgpack.Decoder, out *bytes.Buffer, depth int) error {
	var key bytes.Buffer
	// A key is a scalar, or an array of them.
	if err := transcode(decoder, &key, max(depth, document.MaxNesting-1)); err != nil {
		return err
	}
	if key.Bytes()[0] == '"' {
		out.Write(key.Bytes())
	} else if err := json.NewEncoder(out).Encode(key.String()); err != nil {
		return err
	}
	out.WriteByte(':')
	return transcode(decoder, out, depth)
}
