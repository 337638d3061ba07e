package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// sparseHeader is what GNU tar writes for a file of that size which is all one hole.
func sparseHeader(t *testing.T, name string, size int) []byte {
	const sumAt, typeAt, realSizeAt = 148, 156, 483
	var plain bytes.Buffer
	if err := tar.NewWriter(&plain).WriteHeader(&tar.Header{Name: name, Format: tar.FormatGNU}); err != nil {
		t.Fatal(err)
	}
	block, sum := plain.Bytes(), 0
	block[typeAt] = tar.TypeGNUSparse
	copy(block[realSizeAt:], fmt.Sprintf("%011o", size))
	copy(block[sumAt:], "        ")
	for _, b := range block {
		sum += int(b)
	}
	copy(block[sumAt:], fmt.Sprintf("%06o\x00", sum))
	return block
}

func writerTo(file io.Writer) *Writer {
	w := &Writer{Rows: rows.NewReader(nil), sum: sha256.New()}
	w.tar = tar.NewWriter(io.MultiWriter(file, w.sum))
	w.JSON(manifestName, Manifest{Format: format, Version: version})
	return w
}

func TestHolesCannotTakeAnArchivePastItsLimit(t *testing.T) {
	const limit = 1 << 20
	for _, holes := range []int{0, 8} {
		var file bytes.Buffer
		w := writerTo(&file)
		w.Bytes("agents/shop/files/notes", make([]byte, limit/2))
		for i := range holes {
			header := sparseHeader(t, fmt.Sprint("agents/shop/files/", i), limit)
			file.Write(header)
			w.sum.Write(header)
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		members := 0
		err := Read(&file, limit, func(Member) error {
			members++
			return nil
		})
		if holes == 0 && (err != nil || members != 1) {
			t.Errorf("a plain archive gave %d members and %v", members, err)
		}
		if holes > 0 && (err == nil || !strings.Contains(err.Error(), "sparse") || members > 2) {
			t.Errorf("an archive with holes gave %d members and %v", members, err)
		}
	}
}

func TestAnArchivePastItsLimitIsRefused(t *testing.T) {
	var file bytes.Buffer
	w := writerTo(&file)
	w.Bytes("agents/shop/files/notes", make([]byte, 1<<20))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	size := int64(file.Len())
	if err := Verify(bytes.NewReader(file.Bytes()), size); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for _, limit := range []int64{size - 1, size - uncheckedBytes, size / 2} {
		for _, visit := range []func(Member) error{
			func(Member) error { return nil },
			func(m Member) error { _, err := m.Bytes(); return err },
		} {
			err := Read(bytes.NewReader(file.Bytes()), limit, visit)
			if err == nil || !strings.Contains(err.Error(), "larger than the limit") {
				t.Errorf("%d bytes past the limit: %v", size-limit, err)
			}
		}
	}
}
