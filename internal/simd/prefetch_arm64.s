#include "textflag.h"

// func prefetchRows(base *byte, stride int, ids []int32)
TEXT ·prefetchRows(SB), NOSPLIT, $0-40
	MOVD base+0(FP), R0
	MOVD stride+8(FP), R1
	MOVD ids_base+16(FP), R2
	MOVD ids_len+24(FP), R3
	CBZ  R3, done

line:
	MOVW.P 4(R2), R4
	MUL    R1, R4
	ADD    R0, R4
	PRFM   (R4), PLDL1KEEP
	SUB    $1, R3
	CBNZ   R3, line

done:
	RET

// func prefetchBuckets(base *byte, hashes []uint64, mask uint64)
TEXT ·prefetchBuckets(SB), NOSPLIT, $0-40
	MOVD base+0(FP), R0
	MOVD hashes_base+8(FP), R2
	MOVD hashes_len+16(FP), R3
	MOVD mask+32(FP), R1
	CBZ  R3, done

line:
	MOVD.P 8(R2), R4
	AND    R1, R4
	ADD    R4<<6, R0, R4
	PRFM   (R4), PLDL1KEEP
	SUB    $1, R3
	CBNZ   R3, line

done:
	RET
