package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"time"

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

// asValues rewrites a line of CSV so that equal numbers, and equal timestamps, are spelled alike.
func asValues(line []byte) ([]byte, error) {
	fields, err := csv.NewReader(bytes.NewReader(line)).Read()
	for i, field := range fields {
		if number, ok := new(big.Rat).SetString(field); ok {
			fields[i] = number.String()
		} else if stamp, err := time.Parse(time.DateTime, field); err == nil {
			fields[i] = stamp.String()
		}
	}
	return fmt.Appendf(nil, "%q", fields), err
}
