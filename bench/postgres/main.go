//go:build linux

// Postgres loads a CSV file into a PostgreSQL server of its own, over one connection, with psql's \copy
// or with Millrace. It prints the time of the load, and writes a checksum of the table to the current folder:
//
//	postgres copy|millrace
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	_ "github.com/millrace/millrace/connectors/filesystem"
	_ "github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/table"
)

const (
	input   = "orders.csv"
	columns = "(id BIGINT, customer INT, total DECIMAL(12, 2), placed TIMESTAMP(3), note VARCHAR(100))"
)

var loaders = map[string]func(*server) error{
	"copy": func(s *server) error {
		_, err := s.psql(`\copy orders FROM '` + input + `' (FORMAT csv)`)
		return err
	},
	"millrace": func(s *server) error {
		return table.NewEnv(engine.NewEnv(engine.Parallelism(1))).Exec(context.Background(), fmt.Sprintf(`
CREATE TABLE file %s WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '%s');
CREATE TABLE orders %[1]s WITH ('connector' = 'jdbc', 'url' = '%[3]s', 'table-name' = 'orders');
INSERT INTO orders SELECT * FROM file`, columns, input, s.url))
	},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || loaders[os.Args[1]] == nil {
		log.Fatal("usage: postgres copy|millrace")
	}
	if err := errors.Join(run(loaders[os.Args[1]]), os.Remove(input)); err != nil {
		log.Fatal(err)
	}
}

func run(load func(*server) error) (err error) {
	if err := generate(); err != nil {
		return err
	}
	s := &server{}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := s.start(); err != nil {
		return err
	}
	if _, err := s.psql("CREATE TABLE orders " + columns); err != nil {
		return err
	}
	start := time.Now()
	if err := load(s); err != nil {
		return err
	}
	fmt.Printf("engine_s %.4f\n", time.Since(start).Seconds())
	sum, err := s.psql("SELECT count(*), sum(hashtext(orders::text)) FROM orders")
	return errors.Join(err, os.WriteFile("result.txt", sum, 0o666))
}

func generate() error {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("POSTGRES_ROWS"), "5000000"))
	if err != nil {
		return fmt.Errorf("POSTGRES_ROWS: %w", err)
	}
	file, err := os.Create(input)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for i := 0; i < rows && err == nil; i++ {
		placed := time.UnixMilli(1_700_000_000_000 + 37*int64(i)).UTC().Format("2006-01-02 15:04:05.000")
		_, err = fmt.Fprintf(out, "%d,%d,%d.%02d,%s,a note on order %x\n", i, i*7919%100_003, i*31%9973, i%100, placed, i*40_503)
	}
	return errors.Join(err, out.Flush(), file.Close())
}
