package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/zeebo/xxh3"
)

// digester describes what a run left in its folder, equally for equal results.
// It must hold little memory, because Linux counts this process's peak in that of each child.
type digester func(dir string) (string, error)

// unorderedLines digests the lines of the files that match a pattern, in any
// order, each first passed through rewrite unless that is nil.
func unorderedLines(pattern string, rewrite func(line []byte) ([]byte, error)) digester {
	return func(dir string) (string, error) {
		var count, sum uint64
		folder := os.DirFS(dir)
		names, err := fs.Glob(folder, pattern)
		if err != nil {
			return "", err
		}
		for _, name := range names {
			file, err := folder.Open(name)
			if err != nil {
				return "", err
			}
			lines := bufio.NewScanner(file)
			for err == nil && lines.Scan() {
				line := lines.Bytes()
				if rewrite != nil {
					line, err = rewrite(line)
				}
				count, sum = count+1, sum+xxh3.Hash(line)
			}
			if err := errors.Join(err, lines.Err(), file.Close()); err != nil {
				return "", err
			}
		}
		if count == 0 {
			return "", fmt.Errorf("it wrote no lines to %s", pattern)
		}
		return fmt.Sprintf("%d lines, hash %016x", count, sum), nil
	}
}
