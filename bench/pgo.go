package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const profileFile = "cmd/millrace/default.pgo"

// trainingMix is the work that the command is optimized for. A job weighs as much as it takes, so the brief TPC-H comes twice.
var trainingMix = []string{"tpch", "tpch", "groupby", "sort", "sort-256mib/int", "nexmark/q[4589]", "nexmark/q1[169]", "nexmark/q22"}

// textScans have the formats that the mix lacks in batch mode.
var textScans = job{
	title: "CSV and JSON", data: []string{"groupby", "nexmark"},
	contestants: []contestant{
		millraceScript("Millrace, CSV", "SELECT MAX(id1), MAX(id3), MAX(id6), SUM(v1), SUM(v3) FROM '$DATA/groupby/x.csv'", ""),
		millraceScript("Millrace, JSON", "SELECT channel, MAX(url), SUM(price) FROM '$DATA/nexmark/bid.jsonl' GROUP BY channel", ""),
	},
}

// train runs the command, built without a profile, on the mix, and writes its profile.
func train(ctx context.Context) (err error) {
	jobs, err := pick(trainingMix)
	if err != nil {
		return err
	}
	r, err := newRunner(1)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "millrace-pgo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary := filepath.Join(dir, "millrace")
	var profiles []string
	for _, j := range append(jobs, textScans) {
		j.inspect, j.digest = nil, nil
		j.contestants = slices.DeleteFunc(slices.Clone(j.contestants), func(c contestant) bool { return c.peer != "" })
		for i, c := range j.contestants {
			profile := filepath.Join(dir, fmt.Sprint(len(profiles), ".prof"))
			c.build = []string{"go", "build", "-pgo=off", "-o", binary, "./cmd/millrace"}
			c.command = slices.Concat([]string{binary}, c.command[1:], []string{"--cpuprofile", profile})
			j.contestants[i], profiles = c, append(profiles, profile)
		}
		if _, err := r.run(ctx, j); err != nil {
			return fmt.Errorf("%s: %w", j.title, err)
		}
	}
	// The compiler has no use for the labels that name each sample's operator.
	merge := exec.CommandContext(ctx, "go", append([]string{"tool", "pprof", "-proto", "-symbolize=none", "-taghide=."}, profiles...)...)
	merge.Stderr = os.Stderr
	merged, err := merge.Output()
	if err != nil {
		return fmt.Errorf("go tool pprof: %w", err)
	}
	if merged, err = withoutFolders(merged); err != nil {
		return err
	}
	return os.WriteFile(profileFile, merged, 0o666)
}

// withoutFolders cuts the paths in a profile to their files' names. The compiler finds code by function and line.
func withoutFolders(profile []byte) ([]byte, error) {
	const stringTable = 6 // the field of pprof's Profile message
	reader, err := gzip.NewReader(bytes.NewReader(profile))
	if err != nil {
		return nil, err
	}
	message, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	var trimmed []byte
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		field := message[:size]
		if number == stringTable {
			if text, _ := protowire.ConsumeString(field[protowire.SizeTag(number):]); path.IsAbs(text) {
				field = protowire.AppendString(protowire.AppendTag(nil, number, kind), path.Base(text))
			}
		}
		trimmed, message = append(trimmed, field...), message[size:]
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err = writer.Write(trimmed)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}
