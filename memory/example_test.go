package memory_test

import (
	"fmt"

	"github.com/millrace/millrace/memory"
)

// A connector is given its account. This one comes from a budget of its own.
func Example() {
	budget := memory.NewBudget(8 << 20)
	account := budget.NewAccount("reader", memory.AnyNode)

	buffer := account.Alloc(1 << 20) // working memory
	_, granted := account.TryAlloc(64 << 20)
	fmt.Println(len(buffer), granted)

	account.Close() // frees the buffer too
	fmt.Println(budget.Used(), budget.Leaks())
	// Output:
	// 1048576 false
	// 0 <nil>
}

// Memory on the Go heap counts twice, for the collector's headroom.
func ExampleAccount_Reserve() {
	account := memory.NewBudget(8<<20).NewAccount("cache", memory.AnyNode)
	defer account.Close()

	cache := account.Reserve()
	fmt.Println(cache.TryResize(1<<20), cache.TryResize(5<<20))
	// Output: true false
}

func ExampleParseSize() {
	bytes, err := memory.ParseSize("1.5g")
	fmt.Println(bytes, memory.FormatSize(bytes), err)
	// Output: 1610612736 1.5GiB <nil>
}
