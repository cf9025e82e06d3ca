package filesystem_test

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/files/filestest"
)

func BenchmarkOrderedJSON(b *testing.B) {
	content := repeated(500_000, `{"auction":%d,"bidder":1001,"price":73134520,"value":"https://example.com/a/b/item.htm?query=1","extra":"abcdefghijklmnopqrstuvwxyz"}`+"\n")
	path := store(b, filepath.Join(b.TempDir(), "in"), content)
	for _, parallelism := range []int{1, 2} {
		b.Run(fmt.Sprint(parallelism), func(b *testing.B) {
			s := filestest.Stream{T: b, Source: filesystem.Source(path, json.Format()), Schema: oneText, Ordered: true, Parallelism: parallelism, BatchBytes: 256 << 10}
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				reader := s.Open(s.Splits()[0], nil)
				var err error
				for err == nil {
					_, err = reader.Read()
				}
				require.ErrorIs(b, err, io.EOF)
				reader.Close()
			}
		})
	}
}
