//go:build !amd64

package codec

func decodeElementsAVX2(_, _ []byte, d, s int) (dEnd, sEnd int) { return d, s }
