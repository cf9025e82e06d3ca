package meta

import "slices"

// Physical is the type in which a file stores a column's values.
type Physical int

// The physical types.
const (
	Boolean Physical = iota
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedLenByteArray
)

type repetition int

const (
	required repetition = iota
	optional
	repeated
)

// Annotation is the family of a logical type, numbered as in the LogicalType union.
type Annotation int

// The annotations that change how a column is read.
const (
	unannotated Annotation = 0
	asString    Annotation = 1
	asMap       Annotation = 2
	asList      Annotation = 3
	asEnum      Annotation = 4
	asDecimal   Annotation = 5
	asDate      Annotation = 6
	asTime      Annotation = 7
	asTimestamp Annotation = 8
	asInterval  Annotation = 9
	asInteger   Annotation = 10
	asNull      Annotation = 11
	asJSON      Annotation = 12
	asBSON      Annotation = 13
	AsUUID      Annotation = 14
	AsFloat16   Annotation = 15
)

// logical is a logical type with its parameters.
type logical struct {
	annotation       Annotation
	precision, scale int // a decimal's; precision is also a time's digits after the second
	utc              bool
	bits             int
	signed           bool
}

// convertedTypes gives the meaning of each legacy ConvertedType.
var convertedTypes = []logical{
	{annotation: asString}, {annotation: asMap}, {annotation: asMap}, {annotation: asList},
	{annotation: asEnum}, {annotation: asDecimal}, {annotation: asDate},
	{annotation: asTime, precision: 3, utc: true}, {annotation: asTime, precision: 6, utc: true},
	{annotation: asTimestamp, precision: 3, utc: true}, {annotation: asTimestamp, precision: 6, utc: true},
	integer(8, false), integer(16, false), integer(32, false), integer(64, false),
	integer(8, true), integer(16, true), integer(32, true), integer(64, true),
	{annotation: asJSON}, {annotation: asBSON}, {annotation: asInterval},
}

func integer(bits int, signed bool) logical {
	return logical{annotation: asInteger, bits: bits, signed: signed}
}

// element is a node of a schema as the file has it.
type element struct {
	name       string
	repetition repetition
	group      bool
	physical   Physical
	length     int
	logical
	children []*element
}

// decodeElement reads an element, which the given number of children follow.
func decodeElement(d *decoder) (e *element, children int) {
	e = &element{group: true}
	var legacy logical
	var precision, scale int
	named := false
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 1:
			e.physical, e.group = Physical(d.size(f)), false
		case 2:
			e.length = int(d.int(f))
		case 3:
			e.repetition = repetition(d.size(f))
		case 4:
			e.name, named = string(d.bytes(f)), true
		case 5:
			children = d.size(f)
		case 6:
			if n := d.int(f); n >= 0 && n < int64(len(convertedTypes)) {
				legacy = convertedTypes[n]
			}
		case 7:
			scale = int(d.int(f))
		case 8:
			precision = int(d.int(f))
		case 10:
			if d.is(f, wireStruct) {
				e.logical = decodeLogical(d)
			}
		default:
			d.skip(f)
		}
	}
	if legacy.annotation == asDecimal {
		legacy.precision, legacy.scale = precision, scale
	}
	if e.annotation == unannotated {
		e.logical = legacy
	}
	e.group = e.group || children > 0
	if !named || e.physical > FixedLenByteArray || e.repetition > repeated {
		d.fail(errMalformed)
	}
	return e, children
}

func decodeLogical(d *decoder) (l logical) {
	for member := (field{}); d.next(&member); {
		l.annotation = Annotation(member.id)
		if !d.is(member, wireStruct) {
			continue
		}
		temporal := l.annotation == asTime || l.annotation == asTimestamp
		for f := (field{}); d.next(&f); {
			switch {
			case l.annotation == asDecimal && f.id == 1:
				l.scale = int(d.int(f))
			case l.annotation == asDecimal && f.id == 2:
				l.precision = int(d.int(f))
			case l.annotation == asInteger && f.id == 1:
				l.bits = int(d.int(f))
			case l.annotation == asInteger && f.id == 2 && f.wire <= wireFalse:
				l.signed = f.wire == wireTrue
			case temporal && f.id == 1 && f.wire <= wireFalse:
				l.utc = f.wire == wireTrue
			case temporal && f.id == 2 && f.wire == wireStruct:
				l.precision = 3 * d.member()
			default:
				d.skip(f)
			}
		}
	}
	return l
}

func (el *element) count() int {
	n := 1
	for _, child := range el.children {
		n += child.count()
	}
	return n
}

// encode writes the element and those below it, depth first.
func (el *element) encode(e *encoder) {
	e.structValue(func() {
		if !el.group {
			e.i32(1, int(el.physical))
		}
		if el.length > 0 {
			e.i32(2, el.length)
		}
		e.i32(3, int(el.repetition))
		e.text(4, el.name)
		if el.group {
			e.i32(5, len(el.children))
		}
		if converted := el.converted(); converted >= 0 {
			e.i32(6, converted)
		}
		if el.annotation == asDecimal {
			e.i32(7, el.scale)
			e.i32(8, el.precision)
		}
		if el.annotation != unannotated {
			e.structure(10, func() { e.structure(int(el.annotation), func() { el.encodeParameters(e) }) })
		}
	})
	for _, child := range el.children {
		child.encode(e)
	}
}

// converted returns the ConvertedType that old readers need, or -1.
func (l logical) converted() int {
	switch l.annotation {
	case asDecimal:
		l.precision, l.scale = 0, 0
	case asTime, asTimestamp:
		l.utc = true
	}
	return slices.Index(convertedTypes, l)
}

func (l logical) encodeParameters(e *encoder) {
	switch l.annotation {
	case asDecimal:
		e.i32(1, l.scale)
		e.i32(2, l.precision)
	case asInteger:
		e.field(1, wireByte)
		e.data = append(e.data, byte(l.bits))
		e.bool(2, l.signed)
	case asTime, asTimestamp:
		e.bool(1, l.utc)
		e.structure(2, func() { e.structure(l.precision/3, noFields) })
	}
}
