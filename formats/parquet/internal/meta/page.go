package meta

// PageType is the kind of a page.
type PageType int

// The page types.
const (
	DataPage       PageType = 0
	DictionaryPage PageType = 2
	DataPageV2     PageType = 3
)

// Encoding says how a page stores values or levels.
type Encoding int

// The encodings.
const (
	Plain                Encoding = 0
	PlainDictionary      Encoding = 2
	RLE                  Encoding = 3
	BitPacked            Encoding = 4
	DeltaBinaryPacked    Encoding = 5
	DeltaLengthByteArray Encoding = 6
	DeltaByteArray       Encoding = 7
	RLEDictionary        Encoding = 8
	ByteStreamSplit      Encoding = 9
)

// PageHeader precedes each page. Its sizes and counts are not negative.
type PageHeader struct {
	Type         PageType
	Size, Stored int // bytes before and after compression
	CRC          uint32
	HasCRC       bool
	Values       int // NULLs included
	Encoding     Encoding
	// Version 1 names the encodings of the levels.
	DefEncoding, RepEncoding Encoding
	// Version 2 keeps the levels out of the compressed part.
	DefBytes, RepBytes int
	Uncompressed       bool
}

// DecodePageHeader returns the header at the start of data and its length.
func DecodePageHeader(data []byte) (h PageHeader, length int, err error) {
	d := decoder{data: data}
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 1:
			h.Type = PageType(d.size(f))
		case 2:
			h.Size = d.size(f)
		case 3:
			h.Stored = d.size(f)
		case 4:
			h.CRC, h.HasCRC = uint32(d.int(f)), true
		case 5, 7, 8:
			if d.is(f, wireStruct) {
				h.decodeDetails(&d, f.id == 8)
			}
		default:
			d.skip(f)
		}
	}
	return h, len(data) - len(d.data), d.err
}

func (h *PageHeader) decodeDetails(d *decoder, v2 bool) {
	for f := (field{}); d.next(&f); {
		switch {
		case f.id == 1:
			h.Values = d.size(f)
		case f.id == 2 && !v2, f.id == 4 && v2:
			h.Encoding = Encoding(d.size(f))
		case f.id == 3 && !v2:
			h.DefEncoding = Encoding(d.size(f))
		case f.id == 4:
			h.RepEncoding = Encoding(d.size(f))
		case f.id == 5 && v2:
			h.DefBytes = d.size(f)
		case f.id == 6 && v2:
			h.RepBytes = d.size(f)
		case f.id == 7 && v2:
			h.Uncompressed = f.wire == wireFalse
		default:
			d.skip(f)
		}
	}
}

// Append adds the header of a dictionary page or a version 1 data page to dst.
func (h *PageHeader) Append(dst []byte) []byte {
	e := encoder{data: dst}
	e.structValue(func() {
		e.i32(1, int(h.Type))
		e.i32(2, h.Size)
		e.i32(3, h.Stored)
		if h.HasCRC {
			e.i32(4, int(h.CRC))
		}
		details := 5
		if h.Type == DictionaryPage {
			details = 7
		}
		e.structure(details, func() {
			e.i32(1, h.Values)
			e.i32(2, int(h.Encoding))
			if h.Type == DataPage {
				e.i32(3, int(h.DefEncoding))
				e.i32(4, int(h.RepEncoding))
			}
		})
	})
	return e.data
}
