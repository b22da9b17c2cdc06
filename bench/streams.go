//go:build unix

package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

//go:embed streams
var peerFiles embed.FS

// peerClasspath fetches Kafka Streams and compiles the program for it, once for each version of that.
var peerClasspath = sync.OnceValues(func() (string, error) {
	pom, pomErr := peerFiles.ReadFile("streams/pom.xml")
	source, sourceErr := peerFiles.ReadFile("streams/Peer.java")
	cache, err := os.UserCacheDir()
	if err := errors.Join(pomErr, sourceErr, err); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "goka", fmt.Sprintf("peer-%x", crc32.ChecksumIEEE(append(pom, source...))))
	classpath := dir + string(os.PathListSeparator) + filepath.Join(dir, "jars", "*")
	if _, err := os.Stat(filepath.Join(dir, "Peer.class")); err == nil {
		return classpath, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, peerFiles)); err != nil {
		return "", err
	}
	for _, command := range [][]string{
		{"mvn", "-q", "-B", "-f", "streams/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory=" + filepath.Join(dir, "jars")},
		{"javac", "-cp", classpath, "-d", ".", "streams/Peer.java"},
	} {
		step := exec.Command(command[0], command[1:]...)
		step.Dir = dir
		if output, err := step.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command[0], err, output)
		}
	}
	return classpath, nil
})

func peerCommand(ctx context.Context, task, job string) (*exec.Cmd, error) {
	classpath, err := peerClasspath()
	return exec.CommandContext(ctx, "java", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classpath, "Peer", task, job), err
}
