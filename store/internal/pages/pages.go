// Package pages reads a bbolt file without trusting it. bbolt itself, Tx.Check
// included, follows whatever a page says: a damaged one can make it fault,
// recurse or allocate without end, in a goroutine where nothing can recover.
package pages

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
)

// Flaw says what is wrong with a file, as opposed to a failure to read it.
type Flaw string

func (f Flaw) Error() string { return string(f) }

// Summary describes a whole file.
type Summary struct {
	// Bytes have been allocated, and FreeBytes of those are free again.
	Bytes, FreeBytes int64
	// LastWrite is the id of the last transaction.
	LastWrite uint64
}

// bbolt's file format, version 2.
const (
	magic, formatVersion = 0xED0CDAED, 2

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01

	headerSize, elementSize, bucketHeaderSize = 16, 16, 16
	// longFreelist, as a page's count, means that the real one comes first in its body.
	longFreelist = 0xFFFF
	maxDepth     = 64
)

var order = binary.NativeEndian

type header struct {
	ID           uint64
	Flags, Count uint16
	Overflow     uint32
}

func headerOf(page []byte) header {
	return header{order.Uint64(page), order.Uint16(page[8:]), order.Uint16(page[10:]), order.Uint32(page[12:])}
}

type meta struct {
	Magic, Version, PageSize, Flags                 uint32
	Root, Sequence, Freelist, Pages, TxID, Checksum uint64
}

type walker struct {
	file     io.ReaderAt
	pageSize uint64
	taken    []bool
	// buffers has one for each depth of the walk.
	buffers [maxDepth][]byte
	visit   func(bucket string, key, value []byte)
}

// Walk checks a file that holds one level of buckets, and calls visit for each
// record, with slices that are valid only during the call. If it returns nil,
// bbolt can safely read and write the file.
func Walk(file io.ReaderAt, size int64, visit func(bucket string, key, value []byte)) (Summary, error) {
	m, err := newestMeta(file, size)
	if err != nil {
		return Summary{}, err
	}
	w := &walker{file: file, pageSize: uint64(m.PageSize), taken: make([]bool, m.Pages), visit: visit}
	free, err := w.freelist(m.Freelist)
	if err != nil {
		return Summary{}, err
	}
	err = w.subtree(&tree{root: true}, m.Root, nil, 0)
	return Summary{Bytes: int64(m.Pages * w.pageSize), FreeBytes: int64(free * w.pageSize), LastWrite: m.TxID}, err
}

// newestMeta wants both meta pages whole. bbolt would fall back to the older
// one, and so drop the last transaction without a word.
func newestMeta(file io.ReaderAt, size int64) (meta, error) {
	if size == 0 {
		return meta{}, Flaw("it is empty")
	}
	newest, err := readMeta(file, 0, size)
	if err != nil {
		return meta{}, err
	}
	second, err := readMeta(file, int64(newest.PageSize), size)
	if err != nil {
		return meta{}, err
	}
	if second.TxID == newest.TxID {
		return meta{}, Flaw("its header is invalid")
	}
	if second.TxID > newest.TxID {
		newest = second
	}
	if newest.Pages > uint64(size)/uint64(newest.PageSize) {
		return meta{}, Flaw("it is cut short")
	}
	return newest, nil
}

func readMeta(file io.ReaderAt, page, size int64) (m meta, err error) {
	raw := make([]byte, binary.Size(m))
	if page+headerSize+int64(len(raw)) > size {
		return m, Flaw("it is cut short")
	}
	if _, err := file.ReadAt(raw, page+headerSize); err != nil {
		return m, err
	}
	if _, err := binary.Decode(raw, order, &m); err != nil {
		return m, err
	}
	sum := fnv.New64a()
	sum.Write(raw[:len(raw)-8])
	switch {
	case page == 0 && m.Magic != magic:
		return m, Flaw("it does not start like a state file")
	case m.Magic != magic, m.Version != formatVersion, m.Checksum != sum.Sum64(), m.PageSize < 1024:
		return m, Flaw("its header is invalid")
	}
	return m, nil
}

func badPage(id uint64) error { return Flaw(fmt.Sprintf("page %d is invalid", id)) }

// take claims a page for one use. That also rules out cycles.
func (w *walker) take(id uint64) error {
	if id < 2 || id >= uint64(len(w.taken)) || w.taken[id] {
		return Flaw(fmt.Sprintf("page %d is out of range or used twice", id))
	}
	w.taken[id] = true
	return nil
}

// read takes a page, with its overflow, and gives its bytes.
func (w *walker) read(id uint64, depth int) ([]byte, error) {
	if err := w.take(id); err != nil {
		return nil, err
	}
	if depth >= maxDepth {
		return nil, badPage(id)
	}
	page, err := w.fill(id, 1, depth)
	if err != nil {
		return nil, err
	}
	h := headerOf(page)
	switch {
	case h.ID != id:
		return nil, badPage(id)
	case h.Overflow == 0:
		return page, nil
	}
	for extra := range uint64(h.Overflow) {
		if err := w.take(id + 1 + extra); err != nil {
			return nil, err
		}
	}
	return w.fill(id, 1+uint64(h.Overflow), depth)
}

func (w *walker) fill(id, pages uint64, depth int) ([]byte, error) {
	size := int(pages * w.pageSize)
	if len(w.buffers[depth]) < size {
		w.buffers[depth] = make([]byte, size)
	}
	page := w.buffers[depth][:size]
	_, err := w.file.ReadAt(page, int64(id*w.pageSize))
	return page, err
}

// freelist takes the free pages and counts them.
func (w *walker) freelist(id uint64) (uint64, error) {
	page, err := w.read(id, 0)
	if err != nil {
		return 0, err
	}
	h, ids := headerOf(page), page[headerSize:]
	count := uint64(h.Count)
	if count == longFreelist {
		count, ids = order.Uint64(ids), ids[8:]
	}
	if h.Flags != freelistPage || count > uint64(len(ids)/8) {
		return 0, badPage(id)
	}
	for i := range count {
		if err := w.take(order.Uint64(ids[8*i:])); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// tree is the state of the walk through one B+tree: the root, or a bucket.
type tree struct {
	root    bool
	bucket  string
	lastKey []byte
}

// subtree walks the page id, whose parent says that it starts with firstKey.
func (w *walker) subtree(t *tree, id uint64, firstKey []byte, depth int) error {
	page, err := w.read(id, depth)
	if err != nil {
		return err
	}
	return w.node(t, id, page, firstKey, depth)
}

func (w *walker) node(t *tree, id uint64, page, firstKey []byte, depth int) error {
	h := headerOf(page)
	branch := h.Flags == branchPage
	if !branch && h.Flags != leafPage || h.Count == 0 && (branch || firstKey != nil) {
		return badPage(id)
	}
	for i := range int(h.Count) {
		e, ok := elementOf(page, i, branch)
		var err error
		switch {
		case !ok, i == 0 && firstKey != nil && !bytes.Equal(e.key, firstKey):
			err = badPage(id)
		case branch:
			err = w.subtree(t, e.child, e.key, depth+1)
		default:
			err = w.leaf(t, id, e, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) leaf(t *tree, id uint64, e element, depth int) error {
	if bytes.Compare(e.key, t.lastKey) <= 0 || t.root != (e.flags&bucketElement != 0) {
		return badPage(id)
	}
	t.lastKey = append(t.lastKey[:0], e.key...)
	if !t.root {
		w.visit(t.bucket, e.key, e.value)
		return nil
	}
	if len(e.value) < bucketHeaderSize {
		return badPage(id)
	}
	bucket := &tree{bucket: string(e.key)}
	if root := order.Uint64(e.value); root != 0 {
		return w.subtree(bucket, root, nil, depth+1)
	}
	// A small bucket is a leaf page within its parent's.
	inline := e.value[bucketHeaderSize:]
	if len(inline) < headerSize || headerOf(inline).Flags != leafPage || headerOf(inline).ID != 0 || headerOf(inline).Overflow != 0 {
		return badPage(id)
	}
	return w.node(bucket, id, inline, nil, depth)
}

type element struct {
	key, value []byte
	flags      uint32
	child      uint64
}

func elementOf(page []byte, index int, branch bool) (e element, ok bool) {
	start := headerSize + index*elementSize
	if start+elementSize > len(page) {
		return e, false
	}
	rest := page[start:]
	word := func(i int) uint64 { return uint64(order.Uint32(rest[4*i:])) }
	var offset, keySize, valueSize uint64
	if branch {
		offset, keySize, e.child = word(0), word(1), order.Uint64(rest[8:])
	} else {
		e.flags, offset, keySize, valueSize = order.Uint32(rest), word(1), word(2), word(3)
	}
	if keySize == 0 || offset+keySize+valueSize > uint64(len(rest)) {
		return e, false
	}
	e.key, e.value = rest[offset:][:keySize], rest[offset+keySize:][:valueSize]
	return e, true
}
