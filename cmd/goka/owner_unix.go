//go:build unix

package main

import (
	"io/fs"
	"os"
	"syscall"
)

func isOurs(file fs.FileInfo) bool { return int(file.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
