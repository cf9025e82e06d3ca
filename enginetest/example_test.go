package enginetest_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/enginetest"
)

// perMinute, the code under test, sums each shop's sales in windows of a minute.
func Example() {
	asATest(func(t testing.TB) {
		h := enginetest.New(t)
		sales := enginetest.NewTimedInput(h, soldAt)
		totals := enginetest.Capture(h, perMinute(sales.Stream()))

		sales.Send(sale{Shop: "mill", Second: 5, Amount: 10}, sale{Shop: "mill", Second: 50, Amount: 20})
		fmt.Println("while the window is open:", totals.Take())
		sales.Watermark(time.Unix(60, 0))
		fmt.Println("at its end:", totals.Take())
	})
	// Output:
	// while the window is open: []
	// at its end: [{mill 5 30}]
}

func ExampleHarness_Advance() {
	asATest(func(t testing.TB) {
		h := enginetest.New(t)
		enginetest.Capture(h, enginetest.NewInput[sale](h).Stream())
		h.Advance(90 * time.Minute) // returns at once, when the timers on the way have fired
		fmt.Println(h.Now().UTC())
	})
	// Output: 2000-01-01 01:30:00 +0000 UTC
}

// exampleT stands for the *testing.T that an example does not get.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Fatal(args ...any)                 { log.Panic(args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func asATest(test func(testing.TB)) {
	t := &exampleT{}
	test(t)
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
