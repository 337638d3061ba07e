package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
)

// Bolt trusts its file: a short one is a SIGBUS, a bad page is a panic on a goroutine of its own, and a bad meta page
// silently undoes the last transaction. So boltPages checks those with plain reads. The layout is Bolt's:
//
//	page    id(8) kind(2) count(2) overflow(4) element...
//	meta    magic(4) version(4) pageSize(4) flags(4) root(8) sequence(8) freelist(8) pages(8) txid(8) checksum(8)
//	branch  offset(4) len(key)(4) child(8)
//	leaf    isBucket(4) offset(4) len(key)(4) len(value)(4)
//	bucket  root(8) sequence(8), and a page if root is 0
type boltPages struct{ *os.File }

const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16
	metaSize         = 64
	branchPage       = 1
	leafPage         = 2
	// metaTries outlasts a write of the meta page that is under way.
	metaTries = 100
)

var native = binary.NativeEndian

type boltMeta struct{ pageSize, root, pages, txid uint64 }

// head returns the newer meta page, if both are sound and the file is as long as they say.
func (f boltPages) head() (boltMeta, error) {
	newest, err := f.meta(0)
	if err != nil {
		return newest, err
	}
	other, err := f.meta(newest.pageSize)
	if err != nil {
		return newest, err
	}
	if other.txid > newest.txid {
		newest = other
	}
	info, err := os.Stat(f.Name())
	if want := newest.pages * newest.pageSize; err == nil && uint64(info.Size()) < want {
		err = fmt.Errorf("it has %d bytes of %d", info.Size(), want)
	}
	return newest, err
}

func (f boltPages) meta(at uint64) (boltMeta, error) {
	b := make([]byte, metaSize)
	for range metaTries {
		if _, err := f.ReadAt(b, int64(at+pageHeaderSize)); err != nil {
			return boltMeta{}, fmt.Errorf("read its header: %w", err)
		}
		sum := fnv.New64a()
		sum.Write(b[:56])
		if sum.Sum64() == native.Uint64(b[56:]) {
			return boltMeta{
				pageSize: uint64(native.Uint32(b[8:])), root: native.Uint64(b[16:]), pages: native.Uint64(b[40:]),
				txid: native.Uint64(b[48:]),
			}, nil
		}
	}
	return boltMeta{}, errors.New("its header's checksum does not match")
}

// checkTree visits every page that is in use. Nothing may be writing to the file.
func (f boltPages) checkTree() error {
	meta, err := f.head()
	if err != nil {
		return err
	}
	w := treeWalk{f, meta, make([]bool, meta.pages)}
	return w.page(meta.root, keyRange{}, true)
}

type treeWalk struct {
	file boltPages
	meta boltMeta
	seen []bool // by page
}

// A keyRange includes from, and not to. A nil to is no bound.
type keyRange struct{ from, to []byte }

type element struct {
	key, value []byte
	child      uint64
	isBucket   uint32
}

// page checks a page and all beneath it. Only the top tree holds buckets, and it holds nothing else.
func (w treeWalk) page(id uint64, keys keyRange, top bool) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	return w.contents(id, page, keys, top)
}

func malformedPage(id uint64) error { return fmt.Errorf("page %d is malformed", id) }

func (w treeWalk) read(id uint64) ([]byte, error) {
	if id < 2 || id >= w.meta.pages {
		return nil, malformedPage(id)
	}
	header, at := make([]byte, pageHeaderSize), int64(id*w.meta.pageSize)
	if _, err := w.file.ReadAt(header, at); err != nil {
		return nil, err
	}
	end := id + 1 + uint64(native.Uint32(header[12:]))
	if native.Uint64(header) != id || end > w.meta.pages {
		return nil, malformedPage(id)
	}
	for part := id; part < end; part++ {
		if w.seen[part] {
			return nil, malformedPage(id)
		}
		w.seen[part] = true
	}
	page := make([]byte, (end-id)*w.meta.pageSize)
	_, err := w.file.ReadAt(page, at)
	return page, err
}

func (w treeWalk) contents(id uint64, page []byte, keys keyRange, top bool) error {
	elements, isBranch, ok := parsePage(page)
	if !ok {
		return malformedPage(id)
	}
	for i, e := range elements {
		own := keyRange{e.key, keys.to}
		if i+1 < len(elements) {
			own.to = elements[i+1].key
		}
		var err error
		switch {
		case bytes.Compare(e.key, keys.from) < 0, own.to != nil && bytes.Compare(e.key, own.to) >= 0:
			err = malformedPage(id)
		case isBranch:
			err = w.page(e.child, own, top)
		case !top && e.isBucket == 0:
		case !top || e.isBucket != 1 || len(e.value) < bucketHeaderSize:
			err = malformedPage(id)
		case native.Uint64(e.value) != 0:
			err = w.page(native.Uint64(e.value), keyRange{}, false)
		default:
			err = w.contents(id, e.value[bucketHeaderSize:], keyRange{}, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parsePage(page []byte) (elements []element, isBranch, ok bool) {
	if len(page) < pageHeaderSize {
		return nil, false, false
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	isBranch = kind == branchPage && count > 0
	if !isBranch && kind != leafPage || pageHeaderSize+count*elementSize > len(page) {
		return nil, false, false
	}
	for i := range count {
		rest := page[pageHeaderSize+i*elementSize:]
		word := func(n int) uint64 { return uint64(native.Uint32(rest[4*n:])) }
		e, offset, keySize, valueSize := element{isBucket: uint32(word(0))}, word(1), word(2), word(3)
		if isBranch {
			e, offset, keySize, valueSize = element{child: native.Uint64(rest[8:])}, word(0), word(1), 0
		}
		if keySize == 0 || offset+keySize+valueSize > uint64(len(rest)) {
			return nil, false, false
		}
		e.key, e.value = rest[offset:][:keySize], rest[offset+keySize:][:valueSize]
		elements = append(elements, e)
	}
	return elements, isBranch, true
}
