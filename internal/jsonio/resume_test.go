package jsonio

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/vector"
)

func TestResumingWithinALineLosesNoRecordWhereverTheFileIsCut(t *testing.T) {
	want := []string{"+I[1]", "+I[2]", "+I[3]", "+I[4]", "+I[5]", "+I[6]", "+I[7]"}
	for _, text := range []string{
		"{\"n\":1}\n{\"n\":2} {\"n\":3}\n\n[{\"n\":4} , {\"n\":5} ] \r\n{\"n\":6}{\"n\":7}",
		"[\n{\"n\":1} ,\n{\"n\":2},{\"n\":3}\n]\n{\"n\":\n4} [{\"n\":5}][{\"n\":6},{\"n\":7}\n\n]",
	} {
		for size := 1; size <= len(text); size++ {
			format := Format(Options{splitBytes: size, chunkBytes: size})
			s := filestest.Stream{
				T: t, Source: files.NewSource("in", format, files.SourceOptions{FS: fstest.MapFS{"in": {Data: []byte(text)}}}),
				Schema: vector.Schema{{Name: "n", Type: vector.Int64.Type()}}, BatchRows: 1, Parallelism: 2,
			}
			var got []string
			for _, split := range s.Splits() {
				rest, reader := s.Open(split, nil).All(), s.Open(split, nil)
				for got = append(got, rest...); len(rest) > 0; {
					rest = rest[len(reader.Next()):]
					require.Equal(t, rest, s.Open(split, reader.Position()).All(), size)
				}
				reader.Close()
			}
			require.Equal(t, want, got, size)
		}
	}
}
