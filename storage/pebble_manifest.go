package storage

import (
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A manifestGuard keeps pebble from seeing a failure of its manifest, its markers
// or the sync of its directory. Pebble would panic, or else carry on with its
// levels half updated and panic later, on a goroutine of its own.
//
// The store fails instead. From then on those files are not touched, and no file is
// created or removed. So the directory stays as a crash at that moment would have left it.
type manifestGuard struct {
	vfs.FS
	fail     func(error)
	frozenBy atomic.Pointer[error]
}

func (g *manifestGuard) try(change func() error) {
	if g.frozenBy.Load() != nil {
		return
	}
	if err := change(); err != nil {
		g.fail(err) // first, so that no call can succeed without its change
		g.frozenBy.Store(&err)
	}
}

func (g *manifestGuard) guards(path string) bool {
	name := g.PathBase(path)
	return strings.HasPrefix(name, "MANIFEST-") || strings.HasPrefix(name, "marker.")
}

func (g *manifestGuard) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !g.guards(path) {
		if cause := g.frozenBy.Load(); cause != nil {
			return nil, *cause
		}
		return bufferedFS{g.FS}.Create(path, category)
	}
	var created vfs.File
	g.try(func() error {
		file, err := g.FS.Create(path, category)
		if err == nil {
			created = guardedFile{file, g}
		}
		return err
	})
	if created == nil {
		return vfs.NewMem().Create("discarded", category)
	}
	return created, nil
}

func (g *manifestGuard) OpenDir(path string) (vfs.File, error) {
	dir, err := g.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return guardedFile{dir, g}, nil
}

func (g *manifestGuard) Remove(path string) error {
	if g.frozenBy.Load() != nil {
		return nil
	}
	return g.FS.Remove(path)
}

type guardedFile struct {
	vfs.File
	guard *manifestGuard
}

func (f guardedFile) Write(p []byte) (int, error) {
	f.guard.try(func() error { _, err := f.File.Write(p); return err })
	return len(p), nil
}

func (f guardedFile) Sync() error {
	f.guard.try(f.File.Sync)
	return nil
}

func (f guardedFile) Close() error {
	err := f.File.Close()
	f.guard.try(func() error { return err })
	return nil
}
