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

var peerSources = []string{"streams/Peer.java", "streams/Pipelines.java"}

// peerClasspath fetches Kafka Streams and compiles the program for it, once for each version of that.
var peerClasspath = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	version := crc32.NewIEEE()
	for _, name := range append([]string{"streams/pom.xml"}, peerSources...) {
		text, readErr := peerFiles.ReadFile(name)
		_, writeErr := version.Write(text)
		err = errors.Join(err, readErr, writeErr)
	}
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "goka", fmt.Sprintf("peer-%x", version.Sum32()))
	classpath := dir + string(os.PathListSeparator) + filepath.Join(dir, "jars", "*")
	if _, err := os.Stat(filepath.Join(dir, "Peer.class")); err == nil {
		return classpath, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, peerFiles)); err != nil {
		return "", err
	}
	for _, command := range [][]string{
		{"mvn", "-q", "-B", "-f", "streams/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory=" + filepath.Join(dir, "jars")},
		append([]string{"javac", "-cp", classpath, "-d", "."}, peerSources...),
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
