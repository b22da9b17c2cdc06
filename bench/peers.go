//go:build unix

package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Each peer has a directory with its sources and its pom.xml. All are compiled with the sources in jvm.
//
//go:embed flink jvm streams
var peerFiles embed.FS

// peerClasspath fetches a peer's jars and compiles its sources, once for each version of its files.
func peerClasspath(peerDir string) (string, error) {
	cache, cacheErr := os.UserCacheDir()
	version := crc32.NewIEEE()
	var sources []string
	visit := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.HasSuffix(name, ".java") {
			sources = append(sources, name)
		}
		text, err := peerFiles.ReadFile(name)
		_, _ = version.Write(text) // a hash takes everything
		return err
	}
	if err := errors.Join(cacheErr, fs.WalkDir(peerFiles, peerDir, visit), fs.WalkDir(peerFiles, "jvm", visit)); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "goka", fmt.Sprintf("%s-%x", peerDir, version.Sum32()))
	classpath, built := dir+string(os.PathListSeparator)+filepath.Join(dir, "jars", "*"), filepath.Join(dir, "built")
	if _, err := os.Stat(built); err == nil {
		return classpath, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, peerFiles)); err != nil {
		return "", err
	}
	for _, command := range [][]string{
		{"mvn", "-q", "-B", "-f", peerDir + "/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory=" + filepath.Join(dir, "jars")},
		append([]string{"javac", "-proc:none", "-cp", classpath, "-d", "."}, sources...),
	} {
		step := exec.Command(command[0], command[1:]...)
		step.Dir = dir
		if output, err := step.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command[0], err, output)
		}
	}
	return classpath, os.WriteFile(built, nil, 0o600)
}

// A javaProgram is a main class, as its directory and name, and the options of its JVM.
type javaProgram struct {
	class   string
	options []string
}

var (
	streamsTasks   = javaProgram{class: "streams/Peer"}
	streamsQueries = javaProgram{class: "streams/Nexmark", options: []string{throughputCollector}}
	flinkQueries   = javaProgram{class: "flink/Nexmark", options: []string{
		throughputCollector, "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
	}}
)

const throughputCollector = "-XX:+UseParallelGC"

// command takes a directory for the libraries that the program unpacks, since a JVM that halts leaves them behind.
func (p javaProgram) command(ctx context.Context, scratch, task, job string) (*exec.Cmd, error) {
	classpath, err := peerClasspath(path.Dir(p.class))
	args := append([]string{"-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Djava.io.tmpdir=" + scratch, "-cp", classpath}, p.options...)
	return exec.CommandContext(ctx, "java", append(args, path.Base(p.class), task, job)...), err
}
