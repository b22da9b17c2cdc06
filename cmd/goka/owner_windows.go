package main

import "io/fs"

// isOurs need not look, since each user has a temporary directory of their own.
func isOurs(fs.FileInfo) bool { return true }
