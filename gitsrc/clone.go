package gitsrc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"unwind/gitsrc/dial"
)

// A clone is a directory of packs, and a file that lists the tips fetched last.
// It has no refs: those are only ever taken from the server.
const (
	maxTips  = 64
	maxPacks = 32
)

func (s *store) lacking(wanted []plumbing.Hash) []plumbing.Hash {
	if s.damaged.Load() {
		return slices.Clone(wanted)
	}
	return slices.DeleteFunc(slices.Clone(wanted), s.has)
}

// tips gives commits to tell the server of. Losing them costs only bandwidth.
func (s *store) tips() (tips []plumbing.Hash) {
	text, _ := os.ReadFile(filepath.Join(s.dir, "tips"))
	for _, line := range strings.Fields(string(text)) {
		if id := plumbing.NewHash(line); s.has(id) {
			tips = append(tips, id)
		}
	}
	return tips
}

func (s *store) discardIfDamaged() error {
	if !s.damaged.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget()
	s.damaged.Store(false)
	return os.RemoveAll(s.dir)
}

// addPack stores a pack, which appears whole or not at all.
func (s *store) addPack(pack io.Reader, tips []plumbing.Hash) error {
	if err := os.MkdirAll(filepath.Join(s.dir, "objects", "pack"), 0o700); err != nil {
		return err
	}
	defer s.removeAbandonedPacks()
	limited := &io.LimitedReader{R: pack, N: maxPackSize}
	storage := s.newStorage()
	writer, err := storage.PackfileWriter()
	if err != nil {
		s.damaged.Store(true)
		return fmt.Errorf("opening the clone: %w", err)
	}
	_, err = io.Copy(writer, limited)
	if err = errors.Join(err, writer.Close()); limited.N == 0 {
		return fmt.Errorf("over the limit of %d GiB for one fetch", maxPackSize>>30)
	} else if err != nil {
		return fmt.Errorf("receiving the pack: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	var text strings.Builder
	for _, id := range tips[:min(len(tips), maxTips)] {
		text.WriteString(id.String() + "\n")
	}
	if err := os.WriteFile(filepath.Join(s.dir, "tips"), []byte(text.String()), 0o600); err != nil {
		return err
	}
	defer s.close()
	return s.mergePacks()
}

// removeAbandonedPacks clears what failed or killed fetches left. A younger
// file may be another process's.
func (s *store) removeAbandonedPacks() {
	for _, file := range s.packFiles() {
		if strings.HasPrefix(file.Name(), "tmp_") && time.Since(file.ModTime()) > dial.DownloadTimeout {
			_ = os.Remove(filepath.Join(s.dir, "objects", "pack", file.Name()))
		}
	}
}

func (s *store) packFiles() (files []os.FileInfo) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, "objects", "pack"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// mergePacks joins the smaller half of the packs once there are many, since
// each fetch adds one and each lookup asks them all.
func (s *store) mergePacks() error {
	packs := slices.DeleteFunc(s.packFiles(), func(f os.FileInfo) bool { return filepath.Ext(f.Name()) != ".pack" })
	if len(packs) <= maxPacks {
		return nil
	}
	slices.SortFunc(packs, func(a, b os.FileInfo) int { return int(a.Size() - b.Size()) })
	var stems []string
	var ids []plumbing.Hash
	for _, pack := range packs[:len(packs)/2] {
		stem := filepath.Join(s.dir, "objects", "pack", strings.TrimSuffix(pack.Name(), ".pack"))
		held, err := indexedObjects(stem + ".idx")
		if err != nil {
			return err
		}
		stems, ids = append(stems, stem), append(ids, held...)
	}
	plumbing.HashesSort(ids)
	storage := s.newStorage()
	defer storage.Close()
	writer, err := storage.PackfileWriter()
	if err != nil {
		return err
	}
	merged, err := packfile.NewEncoder(writer, storage, false).Encode(slices.Compact(ids), 10)
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget()
	for _, stem := range stems {
		if !strings.HasSuffix(stem, merged.String()) {
			err = errors.Join(err, os.Remove(stem+".pack"), os.Remove(stem+".idx"))
		}
	}
	return err
}

func indexedObjects(path string) ([]plumbing.Hash, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(file).Decode(index); err != nil {
		return nil, err
	}
	entries, err := index.Entries()
	if err != nil {
		return nil, err
	}
	var ids []plumbing.Hash
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return ids, nil
		} else if err != nil {
			return nil, err
		}
		ids = append(ids, entry.Hash)
	}
}
