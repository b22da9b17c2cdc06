package storage

import (
	"bufio"
	"cmp"
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fileBufferBytes spares most system calls of a flush or a compaction, which would make one for each block.
const fileBufferBytes = 128 << 10

// bufferedFS is for pebble's way with a new file: it writes from start to end, and syncs and closes it before it reads it.
type bufferedFS struct{ vfs.FS }

func (fs bufferedFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(path, category)
	if err != nil {
		return nil, err
	}
	return bufferedFile{file, bufio.NewWriterSize(file, fileBufferBytes)}, nil
}

type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }
func (f bufferedFile) Sync() error                 { return cmp.Or(f.buffer.Flush(), f.File.Sync()) }
func (f bufferedFile) SyncData() error             { return cmp.Or(f.buffer.Flush(), f.File.SyncData()) }
func (f bufferedFile) Close() error                { return errors.Join(f.buffer.Flush(), f.File.Close()) }

func (f bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.buffer.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}
