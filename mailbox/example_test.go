package mailbox_test

import (
	"fmt"

	"github.com/lull-go/lull/mailbox"
)

func ExampleQueue() {
	var queue mailbox.Queue[string]
	var buffers mailbox.Buffers[string]
	queue.Push("first", &buffers, false)
	queue.Push("second", &buffers, false)

	fmt.Println(queue.Front(1)) // looking removes nothing
	fmt.Println(queue.Front(2))
	queue.Drop(1, &buffers)
	fmt.Println(queue.Front(2))
	// Output:
	// [first]
	// [first second]
	// [second]
}
